/*
 * A client's levels: its memory in each region (gpu_memory), and the keys that nothing else
 * interprets (gpu_keys). A row lasts until its value changes, so it is stored only when it ends.
 * Until then it is *open*.
 */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"
#include "format/gpu/fdinfo.h"

/* Total, resident, shared, active and purgeable bytes. */
#define REGION_STATISTICS (FDINFO_OLD_RESIDENT - FDINFO_TOTAL)

/* Both arrays are indexed by an enum fdinfo_kind less FDINFO_TOTAL. A value may be UNKNOWN. */
struct memory_region {
	const char *name;
	int64_t values[REGION_STATISTICS + 1]; /* in the latest fdinfo, with FDINFO_OLD_RESIDENT */
	int64_t open_values[REGION_STATISTICS];
	int64_t open_since_ns; /* UNKNOWN while no row is open */
};

struct other_key {
	const char *name;
	/* "KEY:VALUE" in the latest fdinfo and in the open row. Empty if there is none. */
	struct buffer line, open_line;
	int64_t open_since_ns;
};

/* Starts as { 0 }. */
struct gpu_levels {
	struct named_list regions, keys;
	bool changed; /* whoever writes a value sets this */
};

/* Both start with no value. */
struct memory_region *gpu_levels_add_region(struct gpu_levels *levels, struct span name);
struct other_key *gpu_levels_add_key(struct gpu_levels *levels, struct span name);
void gpu_levels_set_key(struct other_key *key, const struct fdinfo_field *field);
/* Removes all values: the client is gone, or the next fdinfo may lack some of them. */
void gpu_levels_clear(struct gpu_levels *levels);
/* Whether the GPU is using a buffer that no other client has, and so has a job of this one. */
bool gpu_levels_show_job(const struct gpu_levels *levels);

/* For each value that differs from its open row, stores that row and opens a new one. */
void gpu_levels_store_changes(struct gpu *gpu, struct gpu_levels *levels, int64_t client);
/*
 * At a gap or the end: stores every open row as ending at @end_ns, and opens it again from the
 * present frame.
 */
void gpu_levels_break(struct gpu *gpu, struct gpu_levels *levels, int64_t client, int64_t end_ns);
/* Drops the open rows, and leaves @levels empty. */
void gpu_levels_free(struct gpu_levels *levels);
