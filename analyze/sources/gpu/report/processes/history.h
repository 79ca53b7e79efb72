/*
 * What one process did on one GPU during the report's window, in the form that the rules about
 * processes need. Every import runs those rules, so histories are read one at a time, and the size
 * of one hardly depends on the length of the run.
 */
#pragma once

#include "analyze/report/gather.h"

/* A process's memory at one instant in a step of its history, in bytes. */
struct memory_step {
	/* In all regions: resident, or total where the driver gives no other, less what is
	 * purgeable. */
	double held;
	double video;	/* resident in the GPU's own memory */
	double system;	/* resident anywhere else */
	bool is_active; /* an engine was using some of it */
	bool is_known;
};

struct process_history {
	struct gathering *g;
	char *comm, *device, *driver; /* @comm is NULL if it is unknown */
	int64_t pid;		      /* or UNKNOWN */
	int64_t first_client, last_client;
	int64_t from_ns, to_ns; /* its life, cut to the window */
	bool began, ended;	/* whether it was seen to open the GPU, and to leave it */

	/* Equal steps from @from_ns on. A step without a reading repeats the one before. */
	ARRAY(struct memory_step) memory;
	int64_t step_ns;

	/* The times of STALL_LEAST_NS or more in which it had active buffers without a break. */
	struct series pending;
	/* The same for active buffers that cannot all be shared with another client. */
	struct series pending_unshared;

	/* The utilization of its busiest engine, with a point for each minute of the run. */
	struct series minutes;
	double longest_job_ns; /* the most busy time that one interval was credited with */
};

#define STALL_LEAST_NS (2 * NS_PER_S)

/* Calls @judge for each process that lived long enough for any rule. */
void histories_read(struct gathering *g, void (*judge)(const struct process_history *history));
/* Adds the same figure as in @minutes to @samples, sample by sample. Meant for a minute or less. */
void history_read_samples(const struct process_history *history, int64_t from_ns, int64_t to_ns,
			  struct series *samples);
/* The same without the engines that only copy memory. */
void history_read_computing(const struct process_history *history, int64_t from_ns, int64_t to_ns,
			    struct series *samples);

static inline int64_t history_time_of(const struct process_history *history, size_t step)
{
	return MIN(history->from_ns + (int64_t)step * history->step_ns, history->to_ns);
}

/* The mean time between two samples of the run. */
static inline int64_t history_interval_ns(const struct process_history *history)
{
	const struct report *report = history->g->report;

	return report->interval_ns > 0 ? report->interval_ns
				       : report->duration_ns / MAX(report->samples - 1, 1);
}
