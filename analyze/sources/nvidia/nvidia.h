/*
 * The model of the nvidia source. It has no tables of its own, and fills those of the GPU and PCIe
 * modules. docs/nvidia.md states its rules as a user sees them.
 *
 *   model.c     follows the GPUs through the frames, and stores their loads
 *   sensors.c   their sensors, clocks and throttle causes
 *   clients.c   their processes: who, how much memory, and how busy
 *   shares.c    lays those shares over the samples of the gpu source, at the end
 *   link.c      their PCIe bytes and replays
 *
 * The recorder asks for the slow figures once a second, in a sample that is called a *round*. The
 * time from one round to the next is a *period*.
 */
#pragma once

#include "analyze/sources/gpu/model/levels.h"
#include "analyze/sources/gpu/model/load.h"
#include "analyze/sources/gpu/model/throttling.h"
#include "analyze/sources/nvidia/shares.h"
#include "format/nvidia/answers.h"

#define NEVER_SAMPLED (-TIME_LIMIT_NS)

enum {
	ENGINE_SM,
	ENGINE_ENCODER,
	ENGINE_DECODER,
	NVIDIA_ENGINES
};

/* One process on one GPU. */
struct nvidia_client {
	int64_t id, pid, start_ns, parent;
	char *comm, *cgroup;
	int64_t first_ns, last_ns;
	struct gpu_levels levels;
	bool has_memory, has_load;

	/* By the present round. */
	bool is_listed;
	bool may_be_busy; /* even without a sample: it works through MPS, or its sample was garbage
			   */
	unsigned samples;
	int64_t memory, list_memory;   /* in all lists, or UNKNOWN; and in the present one */
	double shares[NVIDIA_ENGINES]; /* NaN if unknown */
	struct share_row rows[NVIDIA_ENGINES];
};

/* One poll of the two counters of PCIe bytes, which were read between its two times. */
struct nvidia_poll {
	bool worked;
	int64_t began_ns, ended_ns;
	uint64_t sent, received;
};

struct nvidia_link {
	int64_t counter; /* see device_bytes_counter(); 0 until it is needed */
	struct nvidia_poll poll;
	/* In the present period. */
	int64_t wrap_ns, first_poll_ns, sent, received;
	bool failed, may_have_wrapped;
	double capacity;
	int64_t replays; /* at its start, or UNKNOWN */
};

/* What the samples of the present period have shown. */
struct nvidia_period {
	unsigned states; /* a bit for each enum nvidia_state */
	double busy_ns, hz_times_ns;
	int64_t load_known_ns, clock_known_ns, peak_hz;
};

struct nvidia_gpu {
	const char *name; /* its address, or "nvidiaN" for a node whose GPU is not known */
	int64_t minor;	  /* the N of such a name; else -1 */
	char *model, *uuid;
	int64_t engine_ids[NVIDIA_ENGINES];
	enum nvidia_state state;
	bool slept_throughout; /* since the last sample */
	struct nvidia_period period;

	struct gpu_load load;
	struct gpu_throttling throttling;
	int64_t hz, stored_hz; /* either may be UNKNOWN */

	ARRAY(struct nvidia_client *) clients;
	bool has_shares;    /* they were known in the last period */
	int64_t sampled_ns; /* the round whose samples those are from, or NEVER_SAMPLED */
	struct share_row rows[NVIDIA_ENGINES];
	struct nvidia_link link;
};

struct nvidia {
	struct import *import;
	const struct snapshot *snapshot;
	struct gpu gpu;		     /* for levels.h, which needs its @import and @now_ns */
	int64_t sample_ns, round_ns; /* the last of each; UNKNOWN before the first sample */
	int64_t shares_ns; /* the start of the time that the present period gives its shares to */
	bool was_carried; /* a frame since the last sample repeated a snapshot, as at the start of a
			     cut */
	bool has_unplaced; /* -p has had to guess whether a process is a descendant */
	int64_t ids_made;
	struct named_list gpus;
	struct sensors sensors;
	struct device_bytes *bytes;
};

/* A number for a GPU, an engine or a client. The gpu model's numbers lie below these. */
static inline int64_t nvidia_new_id(struct nvidia *nvidia)
{
	return gpu_id(&nvidia->gpu, 500000000 + ++nvidia->ids_made);
}

static inline bool period_was_only(const struct nvidia_gpu *gpu, enum nvidia_state state)
{
	return gpu->period.states == 1U << state;
}

/* A `problems` row for the period that ends at @to_ns. */
#define period_problem(nvidia, kind, to_ns, ...)                                  \
	import_problem((nvidia)->import, SOURCE_NVIDIA, kind, (nvidia)->round_ns, \
		       (to_ns) - (nvidia)->round_ns, __VA_ARGS__)

/* model.c. Adds the GPU to gpu_unmeasured_devices, and returns @kind. */
const char *nvidia_unmeasured(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
			      const char *kind);

/* sensors.c. @call is the last part of the record's name. */
void nvidia_read_sensor(struct nvidia *nvidia, struct nvidia_gpu *gpu, const char *call,
			const struct record *record);
void nvidia_store_clock(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t t_ns, int64_t hz);

/* clients.c */
void nvidia_engines_store(struct nvidia *nvidia, struct nvidia_gpu *gpu);
/* Takes the present round. It ends a period unless it is the first, or the first after a gap. */
void nvidia_clients_read(struct nvidia *nvidia, struct nvidia_gpu *gpu, bool ends_period);
/* At a gap or the end: stretches the last round's figures up to the last sample. */
void nvidia_clients_break(struct nvidia *nvidia, struct nvidia_gpu *gpu);
/* No reading covers this time, so the work of the GPU and of its clients is unknown. */
void nvidia_clients_unknown(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t from_ns,
			    int64_t to_ns);
void nvidia_clients_finish(struct nvidia *nvidia, struct nvidia_gpu *gpu);
void nvidia_clients_free(struct nvidia_gpu *gpu);

/* link.c */
void nvidia_link_poll(struct nvidia *nvidia, struct nvidia_gpu *gpu, const struct record *record);
void nvidia_link_end_period(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t to_ns);
void nvidia_link_count_replays(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t to_ns);
void nvidia_link_start_period(struct nvidia *nvidia, struct nvidia_gpu *gpu);
/* The source has no samples in this time. */
void nvidia_link_unknown(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t from_ns,
			 int64_t to_ns);
