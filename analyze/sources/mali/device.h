/*
 * Follows one Mali GPU: decides which of its intervals are known, and adds up their dumps.
 *
 *  - A dump is one read of all the GPU's counters. It also clears them, so each dump holds what was
 *    counted since the dump before it.
 *  - A span record comes with each dump, and says when that counting began and ended. A span record
 *    without a dump says that the counters were enabled, which clears them too.
 *
 * The recorder dumps at each sample, and at least every 500 ms. At -i 2s an interval is therefore
 * the sum of four dumps. If one of the four is missing or cannot be trusted, its counts are lost
 * for good, and the whole interval is unknown: it gets a `problems` row and no other rows.
 */
#pragma once

#include "analyze/sources/mali/store.h"
#include "format/mali/devfreq.h"
#include "format/mali/dump.h"

struct mali_device {
	/* This GPU's records in the present frame. model.c sets them; the step resets them. */
	struct span dump;
	unsigned dumps;
	bool new_span;

	struct mali_store *store;
	struct buffer params; /* the GET_PARAM values that @layout was made from */
	struct mali_layout layout;
	bool understood; /* the layout is valid */
	bool present;	 /* the GPU had records at the latest frame */

	/* What the previous frame held. */
	struct buffer last_dump;
	uint64_t last_to_ns;
	struct mali_clock clock;

	/* The open interval. */
	struct mali_interval interval;
	bool open;			  /* the GPU was there when it began */
	struct mali_fault unknown_reason; /* .kind is NULL while the interval is known */
	/* Why the counters had to be enabled at its start; .kind is NULL if they were running. */
	struct mali_fault enable_reason;
	uint64_t first_took_ns;	 /* how long the dump took that began the interval */
	uint64_t start_error_ns; /* counting may have begun this much later than recorded */
	bool saturated, disabled;
	char name[];
};

struct mali_device *mali_device_new(struct mali_tables *tables, struct span name);
/* Handles one frame. Returns 0, or an error of mali_store_describe(). */
int mali_device_step(struct mali_device *device, struct import *import, const struct step *step);
void mali_device_free(struct mali_device *device);
