/* The GPUs' part of a report: what its steps gather, and the rules that judge it. */
#pragma once

#include "analyze/sources/gpu/report/offers.h"

/* The clients of one GPU that are shown as one: those of a process, or those of a cgroup. */
struct owner {
	const char *name, *device;
	double pid; /* NaN for a cgroup */
	struct series *memory;
	double peak_memory, memory_area;
	size_t clients;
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
	const char *device, *name; /* @name is NULL for a load that gpu_offer_load() was given */
	const char *title;
	const struct series *busy, *hz, *sampled;
	struct track_query samples; /* reads @busy again, sample by sample */
	double load_ns;		    /* busy time divided by the engine's capacity */
	double mean;
	size_t rank;
};

/* All use of the GPUs, grouped either by process or by cgroup. */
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
	ARRAY(struct device_clock) clocks;
	ARRAY(struct device_description) descriptions;
	struct grouping processes, cgroups;
	bool crowded; /* there are so many clients that their work is read by minute */
};

static inline struct gpu_report *gpu_report(const struct gathering *g)
{
	return gathering_state(g, SOURCE_GPU);
}

void gpu_report_free(void *state);

/* The parts, in the order in which they run. */
void gpu_describe_drivers(struct gathering *g);
void gpu_gather_usage(struct gathering *g);
void gpu_list_usage(struct gathering *g);
void gpu_name_devices(struct gathering *g);
void gpu_draw_clocks(struct gathering *g);
void gpu_tell_idleness(struct gathering *g);

void rule_engine_saturated(struct gathering *g);
void rule_clock_falling(struct gathering *g);
void rule_memory_growing(struct gathering *g);
