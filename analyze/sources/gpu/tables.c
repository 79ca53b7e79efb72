/* How each table of schema.sql relates to time. */
#include "analyze/sources/gpu/tables.h"

#include "analyze/sources/gpu/model/minute_sums.h"
#include "analyze/sources/gpu/model/totals.h"

static const char match_clients[] = {
#include "analyze/sources/gpu/model/queries/match_clients.sql.inc"
};
static const char cut_minute[] = {
#include "analyze/sources/gpu/model/queries/cut_minute.sql.inc"
};

/*
 * A client is seen for as long as it has holders. One that has only work left, as it was found just
 * after a cut or went just before, counts as seen once.
 */
static const char set_lifetimes[] =
	"UPDATE stored_gpu_clients AS c SET first_ns = h.first_ns, last_ns = h.last_ns"
	" FROM (SELECT client, min(first_ns) AS first_ns, max(last_ns) AS last_ns"
	"  FROM stored_gpu_holders WHERE recording = ?1 GROUP BY client) h"
	" WHERE c.client = h.client AND (c.first_ns, c.last_ns) <> (h.first_ns, h.last_ns);"
	"UPDATE stored_gpu_clients AS c SET (first_ns, last_ns) = (SELECT min(t_ns), min(t_ns) FROM ("
	"  SELECT from_ns AS t_ns FROM stored_gpu_spans WHERE recording = ?1 AND client = c.client"
	"  UNION ALL SELECT t_ns FROM stored_gpu_memory WHERE recording = ?1 AND client = c.client"
	"  UNION ALL SELECT t_ns FROM stored_gpu_keys WHERE recording = ?1 AND client = c.client))"
	" WHERE recording = ?1 AND client NOT IN (SELECT client FROM stored_gpu_holders WHERE recording = ?1)";

static const char drop_measured[] =
	"DELETE FROM stored_gpu_unmeasured WHERE recording = ?1 AND kind NOT IN"
	" (SELECT kind FROM stored_problems WHERE recording = ?1)";

/* A pack that a cut has left without intervals would keep its client from being dropped. */
static const char drop_cut_packs[] =
	"DELETE FROM stored_gpu_packs AS k WHERE recording = ?1 AND pack_ns >= ?2 AND pack_ns < ?3"
	" AND NOT EXISTS (SELECT 1 FROM stored_gpu_samples s WHERE s.recording = ?1"
	"  AND s.t_ns >= k.pack_ns AND s.t_ns < ?3"
	"  AND (s.pack_ns, s.dt_ns) = (k.pack_ns, k.dt_ns) AND filled >> place & 1)";

#define ENGINES_AND_DEVICES \
	"SELECT engine_id FROM stored_gpu_engines WHERE recording = ?1 UNION ALL SELECT device_id FROM stored_gpu_device_ids WHERE recording = ?1"

const struct table gpu_tables[] = {
	{ "stored_gpu_device_ids", TABLE_SUBJECTS, .id = "device_id", .key = "device",
	  .shares_ids = "stored_gpu_engines" },
	{ "stored_gpu_engines", TABLE_SUBJECTS, .id = "engine_id", .key = "device engine",
	  .shares_ids = "stored_gpu_device_ids" },
	{ "stored_gpu_clients", TABLE_SUBJECTS, .id = "client", .match = match_clients,
	  .transient = true, .after_trim = set_lifetimes, .after_merge = gpu_name_users },
	{ "stored_gpu_devices", TABLE_DETAILS },
	{ "stored_gpu_totals", TABLE_DETAILS,
	  .after_trim =
		  "UPDATE stored_gpu_totals SET busy_ns = NULL, cycles = NULL, load_ns = NULL,"
		  " utilization = NULL, coverage = 0 WHERE recording = ?1" },
	{ "stored_gpu_unmeasured", TABLE_DETAILS, .after_trim = drop_measured },
	{ "stored_gpu_phases", TABLE_TOTALS },

	{ "stored_gpu_work", TABLE_INTERVALS },
	{ "stored_gpu_packs", TABLE_MINUTES, "pack_ns", .recut = drop_cut_packs },
	{ "stored_gpu_missed_opens", TABLE_INTERVALS },
	{ "stored_gpu_removals", TABLE_INTERVALS },
	{ "stored_gpu_clocks", TABLE_CHANGES, .key = "id",
	  .seek = "id IN (" ENGINES_AND_DEVICES ")",
	  .refers = "id:stored_gpu_engines id:stored_gpu_device_ids" },

	{ "stored_gpu_holders", TABLE_LEVELS, "first_ns", "last_ns",
	  .key = "client pid fd start_ns", .from_earlier = "parent work_from",
	  .after_merge = gpu_name_sole_users },
	{ "stored_gpu_memory", TABLE_LEVELS,
	  .key = "client region total_bytes resident_bytes shared_bytes active_bytes purgeable_bytes" },
	{ "stored_gpu_keys", TABLE_LEVELS },
	{ "stored_gpu_load", TABLE_LEVELS },
	{ "stored_gpu_unattributed", TABLE_LEVELS },
	{ "stored_gpu_throttling", TABLE_LEVELS },

	/* These run in order. cut_minute mends the first three, and the next two finish its work.
	 */
	{ "stored_gpu_blocks", TABLE_MINUTES, "block_ns", .recut = cut_minute },
	{ "stored_gpu_spans", TABLE_MINUTES, "block_ns", .recut = gpu_fill_engine_blocks },
	{ "stored_gpu_engine_blocks", TABLE_MINUTES, "block_ns",
	  .recut = gpu_revise_engine_blocks },
	{ "stored_gpu_minutes", TABLE_MINUTES, .sums = gpu_sum_minutes },
	{ 0 },
};
