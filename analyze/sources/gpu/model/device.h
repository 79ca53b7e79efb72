/* GPUs and NPUs: their names, their clocks, and each engine's sums over all clients. */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"
#include "analyze/sources/gpu/model/load.h"
#include "analyze/sources/gpu/model/throttling.h"
#include "analyze/sources/gpu/model/ticks.h"
#include "format/gpu/amdgpu_metrics.h"
#include "format/gpu/node.h"
#include "format/gpu/sensors.h"

/* An engine's clock is stopped or not recorded. One that is UNKNOWN is taken from its device. */
#define NO_CLOCK 0

/* stored_gpu_clocks has a row only when a clock changes. Either frequency may be UNKNOWN. */
struct clock_level {
	int64_t hz;	   /* as last read */
	int64_t stored_hz; /* in the last row */
};

struct gpu_engine {
	const char *name;
	int64_t id;
	enum engine_clock runs_on;
	struct clock_level clock;
	double utilization; /* the sum over all clients, in the present interval */

	/* In the present block. The mean clock is @hz_times_ns / @clock_known_ns. */
	double peak_utilization, hz_times_ns;
	int64_t clock_known_ns, peak_hz;

	int64_t revised_block_ns; /* the last block given to gpu_engine_mark_revised() */
};

struct gpu_device {
	const char *name;
	int64_t id;
	struct named_list engines; /* of struct gpu_engine */
	struct buffer path;	   /* its folder in sysfs; empty if that is not known */
	char driver[32];	   /* as sysfs names it; empty if that is not known */
	bool has_card_node, has_other_node;
	/* When one of its nodes last vanished, or -1. Client ids may be reused after that. */
	int64_t removed_ns;

	/*
	 * Runtime suspend is followed only for a driver whose reads wake the device (xe), since
	 * only its clients go unread. Such a device stays awake for a second after any work, so
	 * "suspended" at two samples means idle between them. Other devices can wake, work and
	 * suspend again between two samples.
	 */
	bool follows_suspend;
	bool suspended;
	int64_t status_changed_ns; /* when @suspended last changed, or -1 */
	int64_t last_suspend_ns;   /* when it last became true */
	uint64_t asleep_bit;	   /* its bit in an interval_group; 0 until it first suspends */

	const char *unmeasured_kind; /* of its last row in gpu_unmeasured_devices */
	bool has_profiling_file;
	bool has_worked; /* some client has shown a busy time above 0 */
	/*
	 * Once it has given a sampled percentage, its work is not packed. unattributed.c reads all
	 * of that work again, and unpacking it would cost more than packing saves.
	 */
	bool has_sampled_load;
	int64_t packed_until_ns; /* no later work of it is in a pack */

	struct clock_level clock;
	int64_t media_hz; /* UNKNOWN if it has no such clock */
	struct tick_rate tick_rate;

	/* The rest belongs to sensors.c. */
	struct gpu_load load;
	bool has_load_gauge; /* a sampled percentage is known, and @load_gauge is its share */
	double load_gauge;
	struct gpu_throttling throttling;
	struct named_list throttle_files, dead_sensors;
	bool reasons_changed;	       /* in the present frame */
	int64_t reasons_age_ns;	       /* how long before this frame the new causes began */
	struct amdgpu_metrics metrics; /* the last reading of gpu_metrics, taken at @metrics_ns */
	int64_t metrics_ns;
	double hotspot_limit; /* 0 if it is not known */
};

/* The recorder reads runtime_status at least this often, whatever its interval. */
#define STATUS_PERIOD_NS (250 * NS_PER_MS)

/*
 * Whether a device that was seen suspended @awake_ns after a read can have had no job since that
 * read. An xe device stays awake for 1 s after its last read or job. We allow 250 ms for it to
 * suspend, and one more period for the recorder to notice.
 */
static inline bool gpu_slept_promptly(const struct gpu *gpu, int64_t awake_ns)
{
	return awake_ns <= 1250 * NS_PER_MS + MIN(gpu->import->interval_ns, STATUS_PERIOD_NS);
}

/* Each finds or creates its result. gpu_device_of_node() is NULL if sysfs was not recorded. */
struct gpu_device *gpu_device_get(struct gpu *gpu, struct span name);
struct gpu_device *gpu_device_of_node(struct gpu *gpu, struct gpu_node node);
struct gpu_engine *gpu_engine_get(struct gpu *gpu, struct gpu_device *device, const char *driver,
				  struct span name);

/* Finds the device whose sysfs folder contains @path, and makes @path relative to that folder. */
struct gpu_device *gpu_device_containing(const struct gpu *gpu, struct span *path);

/* Takes a record whose name is under /sys/dev/. */
void gpu_devices_read(struct gpu *gpu, const struct reading *reading);
/* The asleep_bit of each device that was suspended throughout the interval that ends now. */
uint64_t gpu_devices_asleep(const struct gpu *gpu);
/* Call at each sample that closes an interval, after the clients' work has been assigned. */
void gpu_devices_end_sample(struct gpu *gpu);
/* Stores each engine's peak and mean clock in the block. */
void gpu_devices_end_block(struct gpu *gpu, int64_t block_ns);
/*
 * Notes that work was assigned to an interval of this block after that interval had passed. The
 * engine's running peak has missed that work, so totals.c computes the block's peak again.
 */
void gpu_engine_mark_revised(struct gpu *gpu, struct gpu_engine *engine, int64_t block_ns);
/* Whether the run has shown a GPU or a client so far. A display controller alone is neither. */
bool gpu_devices_exist(const struct gpu *gpu);
void gpu_devices_free(struct gpu *gpu);
