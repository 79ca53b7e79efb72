/*
 * Writes one Mali GPU's known intervals: its counters, its metrics, and the metrics' sums for each
 * minute. schema.sql explains the rows, and format/mali/term.h what a term is.
 */
#pragma once

#include "analyze/replay/model.h"
#include "format/mali/term.h"

/*
 * A count in stored_mali_blocks is at most COUNT_MAX, or else it is COUNT_UNKNOWN. These are chosen
 * so that a sum over 64 cores is negative if even one count in it is unknown.
 */
#define COUNT_MAX (INT64_C(1) << 48)
#define COUNT_UNKNOWN (-(INT64_C(1) << 56))

/* The sum of the dumps between two samples. */
struct mali_interval {
	int64_t counts[MALI_MAX_INSTANCES][MALI_WORDS]; /* in the order of the layout's instances */
	int64_t span_ns;
	double clock_cycles; /* NaN if the clock is unknown */
};

/* What the GPUs of a recording share. */
struct mali_tables {
	struct import *import;
	struct rows *samples, *blocks;
	int64_t next_gpu, next_block;
};

struct mali_store;

void mali_tables_open(struct mali_tables *tables, struct import *import);
void mali_tables_flush(struct mali_tables *tables);
void mali_tables_free(struct mali_tables *tables);

/* @device is borrowed. */
struct mali_store *mali_store_new(struct mali_tables *tables, const char *device);
/*
 * Stores the description of the GPU that the following intervals come from. If this build's tables
 * for that model are faulty, it prints a message and returns -EINVAL.
 */
int mali_store_describe(struct mali_store *store, const struct mali_layout *layout);
/*
 * Whether the views show this word: if it has a name, or on an unknown model, if it is no header.
 */
bool mali_store_shows(const struct mali_store *store, enum mali_block block, unsigned word);
void mali_store_add(struct mali_store *store, const struct step *step,
		    const struct mali_interval *interval);
void mali_store_finish(struct mali_store *store);
void mali_store_free(struct mali_store *store);
