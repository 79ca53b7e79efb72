/* One Mali GPU: decides which of its intervals are known, and adds up their dumps. */
#pragma once

#include "analyze/sources/mali/store.h"
#include "format/mali/devfreq.h"
#include "format/mali/dump.h"

struct mali_device {
	/* What the present frame holds for it. Set by the model, cleared by the step. */
	struct span dump;
	unsigned dumps;
	bool new_span;

	struct mali_store *store;
	struct buffer params; /* those that @layout was made of */
	struct mali_layout layout;
	bool understood; /* the layout is valid */
	bool present;	 /* in the frame before */

	/* As of the frame before. */
	struct buffer last_dump;
	uint64_t last_to_ns;
	struct mali_clock clock;

	/* The open interval. */
	struct mali_interval interval;
	bool open;		   /* the GPU was there when it began */
	struct mali_fault doubt;   /* why it is unknown; .kind is NULL while it is known */
	struct mali_fault enabled; /* why the counters were enabled at its start, if they were */
	uint64_t unsure_ns;	   /* how much later than we think it may have begun */
	bool saturated, disabled;
	char name[];
};

/* NULL if out of memory. */
struct mali_device *mali_device_new(struct mali_tables *tables, struct span name);
/* Errors are as for a model. */
int mali_device_step(struct mali_device *device, struct import *import, const struct step *step);
void mali_device_free(struct mali_device *device);
