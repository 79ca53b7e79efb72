/*
 * The state that the parts of the GPU model share. docs/gpu.md gives the rules they follow.
 *
 * A reading passes from its descriptor (holder.c) to the client behind it (client.c), whose text
 * (reading.c) feeds memory and other keys (levels.c) and one series for each engine (series.c). At
 * each sample the work found is settled, and placed in the samples it was done in (usage.c).
 */
#pragma once

#include "analyze/sources/files/sensors.h"
#include "analyze/sources/gpu/model/named.h"
#include "analyze/sources/gpu/model/sample_history.h"

struct gpu {
	struct import *import;
	const struct step *step; /* NULL in finish() */
	bool failed;		 /* an allocation did; the step goes on, and then fails */

	/* No interval is open: this is the first sample, or the first after a gap. */
	bool starting;
	int64_t now_ns;	     /* the present frame's time */
	int64_t sample_ns;   /* the latest sample before that frame */
	int64_t unbroken_ns; /* the first sample since the last gap */
	struct timeline timeline;

	struct named_list devices;
	struct sensors sensors;
	unsigned sleepers; /* how many devices have a bit in timeline masks */

	struct map processes, holders, clients_by_key;
	bool processes_changed;	 /* the frame holds more of /proc than fdinfo */
	struct client **clients; /* in order of arrival, with those that left lately */
	size_t client_count, client_capacity;
	int64_t clients_made, parts_made, holders_made;

	struct rows *work;
	struct work_row *pending; /* for @work, until they are sorted */
	size_t pending_count, pending_capacity;
	struct buffer scratch;
};

/* Records whether an allocation worked, and says so. */
static inline bool gpu_check(struct gpu *gpu, bool worked)
{
	gpu->failed |= !worked;
	return worked;
}

/* Number @n of this recording, as an id that is unique in the database. */
static inline int64_t gpu_id(const struct gpu *gpu, int64_t n)
{
	return (gpu->import->recording - 1) * 1000000000 + n;
}

#define gpu_problem(gpu, kind, from_ns, to_ns, ...) \
	import_problem((gpu)->import, SOURCE_GPU, kind, from_ns, (to_ns) - (from_ns), __VA_ARGS__)
