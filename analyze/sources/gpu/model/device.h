/* GPUs and NPUs: their names, their sensors, and the sums over all clients of each engine. */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"
#include "analyze/sources/gpu/model/ticks.h"
#include "format/gpu/node.h"

/* A frequency, or UNKNOWN: as last read, and as last stored. */
struct clock {
	int64_t hz, stored_hz;
};

struct engine {
	const char *name;
	int64_t id;
	struct clock clock;
	double load;		  /* utilization in the present sample */
	double peak, hz_ns;	  /* in the present block: its highest, and frequency x time */
	int64_t clocked_ns;	  /* the time in that sum */
	int64_t revised_block_ns; /* the last block that engine_revise() marked */
};

struct device {
	const char *name;
	int64_t id;
	struct buffer path; /* in sysfs, if that is known */
	bool has_card_node, has_other_node;
	/* When a node of it last went. Its driver may count ids anew after that. */
	int64_t removed_ns;

	/*
	 * Only xe's sleep is followed, as only it goes unread. It stays awake for a second after
	 * any work, where others may wake, work and sleep again unseen between two samples.
	 */
	bool is_xe, suspended;
	int64_t status_ns;   /* when that last changed */
	int64_t slept_ns;    /* when it was last seen to suspend */
	uint64_t asleep_bit; /* in timeline masks; 0 until it first sleeps */

	bool has_profiling_file;
	bool has_worked; /* some client has shown a busy time above 0 */

	struct clock clock;
	struct tick_rate tick_rate;
	struct named_list engines;
};

/* The recorder looks at runtime_status at least this often, whatever its interval. */
#define STATUS_GAP_NS (250 * NS_PER_MS)

/*
 * An xe device stays on for a second after its last read or job, and then takes a moment. One that
 * is seen asleep no later than that, @awake_ns after a read, has had no job since.
 */
static inline bool is_prompt_sleep(const struct gpu *gpu, int64_t awake_ns)
{
	return awake_ns <= 1250 * NS_PER_MS + MIN(gpu->import->interval_ns, STATUS_GAP_NS);
}

/* Each returns NULL without memory, and device_of_node() also if sysfs does not say. */
struct device *device_get(struct gpu *gpu, struct span name);
struct device *device_of_node(struct gpu *gpu, struct gpu_node node);
struct engine *engine_get(struct gpu *gpu, struct device *device, const char *driver,
			  struct span name);

/* Takes a record whose name is under /sys. */
void devices_read(struct gpu *gpu, const struct reading *reading);
/* The mask of devices that were suspended throughout the interval that the sample closes. */
uint64_t devices_asleep(const struct gpu *gpu);
/* Call after the clients have settled a sample. */
void devices_end_sample(struct gpu *gpu);
void devices_end_block(struct gpu *gpu, int64_t block_ns);
/* Notes that work was placed in an earlier sample of this block, so that its peak is stale. */
void engine_revise(struct gpu *gpu, struct engine *engine, int64_t block_ns);
void gpu_devices_free(struct gpu *gpu);
