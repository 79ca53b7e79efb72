/* The model of the run source: identity, clocks, phases, and the sources that did not work. */
#pragma once

#include "analyze/replay/clock.h"
#include "analyze/replay/phases.h"

/* Starts as { 0 }, with phases_start(). */
struct run_model {
	struct phases phases;
	struct clock_log clock;
	bool stopped; /* the recorder has said that it stops */
};

/* What the replay knows of the run as a whole. */
struct run_totals {
	struct run_name name;
	bool ended, complete;
};

void run_step(struct run_model *model, struct import *import, const struct step *step);
/* Comes before the other models finish. */
void run_finish(struct run_model *model, struct import *import, const struct run_totals *totals);
void run_free(struct run_model *model);

/* The recorder's note on opening a source: its errno, or -1 without a note. */
int run_source_error(const struct snapshot *run, unsigned source, struct span *status);
/* When the recorder last tried to open it, or 0. */
int64_t run_source_opened_ns(const struct snapshot *run, unsigned source);
/* A line of the `recorder` note, or of a file, trimmed. Its .data is NULL if it is not there. */
struct span run_recorder_field(const struct snapshot *run, const char *key);
struct span run_kernel_file(const struct snapshot *run, const char *name);
