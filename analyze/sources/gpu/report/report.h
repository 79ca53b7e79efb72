/* The GPUs' part of a report: what its steps gather, and the rules that judge it. */
#pragma once

#include "analyze/sources/gpu/report/offers.h"

#define UNNAMED_PROCESS "(unnamed)"

/* The clients of one GPU that are shown as one: those of a process, a cgroup or a name. */
struct owner {
	const char *name, *device;
	double pid; /* NaN for a cgroup or a name */
	struct series *memory;
	double peak_memory, memory_area;
	size_t clients;
	size_t namesakes;   /* how many processes have its name, if they are shown as one; or 0 */
	bool is_name;	    /* it stands for all of those */
	bool known, worked; /* on any engine */
};

/* An owner's work on one engine. An owner that did no work has one use, without an engine. */
struct use {
	const struct owner *owner;
	const struct engine_load *engine;
	struct series *busy;	/* its utilization, with idle time left out */
	struct series *unknown; /* the times at which one of its clients was unknown */
	double busy_ns, utilization;
	int64_t known_ns;
};

/* The work of all clients on one engine. */
struct engine_load {
	const char *device, *name; /* @name is NULL for the load of a device as a whole */
	const char *title;
	const struct series *busy, *hz, *sampled;
	struct track_query samples; /* reads @busy again, sample by sample */
	double load_ns;		    /* busy time divided by the engine's capacity */
	double mean;
	size_t rank;
};

/* All use of the GPUs, grouped by process, by cgroup or by name. */
struct grouping {
	ARRAY(struct owner *) owners;
	ARRAY(struct use *) uses; /* the busiest first */
};

struct device_clock {
	const char *device;
	const struct series *hz;
};

struct device_description {
	const char *device, *text;
};

struct gpu_report {
	ARRAY(struct engine_load *) engines;
	/* What devices say of themselves. It is among @engines too if those do not explain it. */
	ARRAY(struct engine_load *) own_loads;
	struct tracks unattributed; /* by device */
	ARRAY(struct device_clock) clocks;
	ARRAY(struct device_description) descriptions;
	/* These are empty with GATHER_FINDINGS. In @names, namesakes are added up. */
	struct grouping processes, cgroups, names;
	ARRAY(struct finding) verdicts; /* see processes/verdicts.h */
	bool crowded; /* there are so many clients that their work is read by minute */
};

static inline struct gpu_report *gpu_report(const struct gathering *g)
{
	return gathering_state(g, SOURCE_GPU);
}

void gpu_report_free(void *state);
/* Orders pointers to uses for qsort(), the busiest first. */
int gpu_compare_uses(const void *left, const void *right);
/* Adds a timeline that belongs to one GPU. */
void gpu_draw(struct gathering *g, const char *device, struct timeline timeline);
/* "game 10 memory", if @what is "memory". */
const char *gpu_timeline_name(struct gathering *g, const char *name, double pid, const char *what);

/* Each gives NULL, "" or an empty series if the device has no such thing. */
const struct engine_load *gpu_own_load(const struct gpu_report *gpus, const char *device);
const char *gpu_driver_of(struct gathering *g, const char *device);
const struct series *gpu_sensor_series(struct gathering *g, const char *device, const char *name);
bool gpu_has_known_engine(const struct gpu_report *gpus, const char *device);
/* "game (pid 10)", or just the name if @pid is NaN. */
const char *gpu_process_name(struct report *report, const char *name, double pid);

/* An engine that is this busy is full. */
#define ENGINE_FULL 0.95

/* The parts, in the order in which they run. */
void gpu_describe_drivers(struct gathering *g);
void gpu_gather_usage(struct gathering *g);
void gpu_gather_loads(struct gathering *g);
void gpu_list_usage(struct gathering *g);
void gpu_name_devices(struct gathering *g);
void gpu_draw_clocks(struct gathering *g);
void gpu_group_timelines(struct gathering *g);
void gpu_judge_processes(struct gathering *g);
void gpu_tell_idleness(struct gathering *g);

void rule_engine_saturated(struct gathering *g);
void rule_ring_busy(struct gathering *g);
void rule_unattributed_load(struct gathering *g);
void rule_gpu_throttled(struct gathering *g);
void rule_clock_falling(struct gathering *g);
/* Serves for each of the rules in processes/verdicts.h. */
void rule_of_verdicts(struct gathering *g);

/* Lowers the peaks of a process's timeline to those of real samples: see peaks.c. */
void gpu_correct_peaks(struct gathering *g, const struct use *use, struct series *series);
