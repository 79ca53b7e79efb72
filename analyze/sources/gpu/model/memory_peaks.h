/* Finds the peak of each program's memory in each region, over the run and in each phase. */
#pragma once

#include "analyze/replay/model.h"
#include "analyze/sources/gpu/level_sum.h"

/* A row of stored_gpu_blocks. */
struct gpu_block {
	int64_t from_ns, to_ns;
	size_t phase;
};

struct gpu_blocks {
	ARRAY(struct gpu_block); /* in order of time */
};

struct phase_peak {
	size_t phase;
	double bytes;
};

struct memory_peaks {
	const char *name; /* the subject in `summary`: COMM/REGION */
	double bytes;	  /* over the whole run */
	/* A phase may come more than once. Empty if the run has no phases. */
	ARRAY(struct phase_peak) phases;

	const struct gpu_blocks *blocks;
	struct level_sum sum;
};

/* Calls @take for each subject, in order of name. */
void memory_peaks_find(struct import *import, const struct gpu_blocks *blocks,
		       void (*take)(void *arg, const struct memory_peaks *peaks), void *arg);
