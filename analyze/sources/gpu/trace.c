/* The GPUs' tracks in a Perfetto trace. */
#include "analyze/sources/gpu/trace.h"

static const char engine_load[] = {
#include "analyze/sources/gpu/trace_engines.sql.inc"
};

#define CLIENT_WORK(view)                                                         \
	"SELECT t_ns, dt_ns, utilization * 100, '%',"                             \
	" printf('GPU %s %s busy, client %d', device, engine, client), pid, comm" \
	" FROM " view TRACE_INTERVALS
#define PARTLY_KNOWN " (SELECT client FROM gpu_totals WHERE recording = ?1 AND coverage < 1)"

const struct trace_query gpu_trace_queries[] = {
	{ 100, engine_load },

	{ 100, "SELECT t_ns, dt_ns, freq_hz, 'Hz', printf('GPU %s %s clock', device, engine)"
	       " FROM gpu_device_usage" TRACE_INTERVALS " AND freq_hz IS NOT NULL" BY_TIME },

	{ 100, "SELECT t_ns, dt_ns, utilization * 100, '%', printf('GPU %s own load', device)"
	       " FROM gpu_device_load" TRACE_INTERVALS BY_TIME },

	/* Most rows are idle ones. They are read only for clients that also have unknown time. */
	{ 100, CLIENT_WORK("gpu_work") " AND +client NOT IN" PARTLY_KNOWN BY_TIME, .sparse = true },

	{ 100,
	  CLIENT_WORK(
		  "gpu_usage") " AND EXISTS" PARTLY_KNOWN " AND +client IN" PARTLY_KNOWN
			       " AND (+client, +engine) IN"
			       " (SELECT client, engine FROM gpu_totals WHERE busy_ns > 0)" BY_TIME },

	{ 100,
	  "SELECT t_ns, dt_ns, coalesce(resident_bytes, total_bytes), 'bytes',"
	  " printf('GPU %s %s memory, client %d', device, region, client), pid, comm"
	  " FROM gpu_memory" TRACE_LEVELS " AND (+client, +region) IN (SELECT client, region"
	  " FROM gpu_memory" TRACE_LEVELS " AND coalesce(resident_bytes, total_bytes) > 0)" BY_TIME,
	  .levels = true },

	{ 0 },
};
