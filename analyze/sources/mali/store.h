/* Writes one Mali GPU's known intervals: its counters, its metrics and their roll-ups. */
#pragma once

#include "analyze/replay/model.h"
#include "format/mali/term.h"

/* The bounds of a word in stored_mali_blocks: 64 of them sum to below 0 if one is unknown. */
#define COUNT_MAX (INT64_C(1) << 48)
#define COUNT_UNKNOWN (-(INT64_C(1) << 56))

/* The sum of the dumps between two samples. */
struct mali_interval {
	int64_t counts[MALI_MAX_INSTANCES][MALI_WORDS]; /* by the layout's instances */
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

int mali_tables_open(struct mali_tables *tables, struct import *import);
void mali_tables_flush(struct mali_tables *tables);
void mali_tables_free(struct mali_tables *tables);

/* @device is borrowed. NULL if out of memory. */
struct mali_store *mali_store_new(struct mali_tables *tables, const char *device);
/* Describes the GPU that the following intervals come from. Errors are as for a model. */
int mali_store_describe(struct mali_store *store, const struct mali_layout *layout);
/* Whether this word is shown as a counter. */
bool mali_store_shows(const struct mali_store *store, enum mali_block block, unsigned word);
int mali_store_add(struct mali_store *store, const struct step *step,
		   const struct mali_interval *interval);
/* With @several GPUs, the subjects of `summary` start with the device. */
void mali_store_finish(struct mali_store *store, bool several);
void mali_store_free(struct mali_store *store);
