/*
 * The rules about GPU processes. They share one pass over the histories, in a report part. Each
 * leaves its *verdicts* in the report's state, and these become findings when its turn comes.
 */
#pragma once

#include "analyze/sources/gpu/report/processes/history.h"

#define RULE_MEMORY_GROWING "memory_growing"
#define RULE_MEMORY_EVICTED "memory_evicted"
#define RULE_GPU_STALLED "gpu_stalled"
#define RULE_WORK_STOPPED "work_stopped"

/* A process counts as working while its busiest engine has this mean utilization. */
#define WORKING_LEAST 0.02

/* Returns the process's longest stall or stop. Its dt_ns is 0 if there was none. */
struct point judge_pauses(const struct process_history *history);
/* @halt is what judge_pauses() returned. */
void judge_growth(const struct process_history *history, struct point halt);
void judge_eviction(const struct process_history *history);

/*
 * Returns a new verdict about the longest of @times, which must not be empty. The caller fills in
 * its title and detail before it adds another.
 */
struct finding *verdict_add(const struct process_history *history, const char *rule,
			    const struct series *times);
/* Returns an empty series to fill with the verdict's evidence, or NULL if none will be drawn. */
struct series *verdict_show(const struct process_history *history, struct finding *verdict,
			    const char *what, enum quantity quantity);
/* Makes the process's timeline of GPU memory the verdict's evidence. */
void verdict_show_memory(const struct process_history *history, struct finding *verdict);

struct point longest_of(const struct series *times);
/* "game (pid 10)" */
const char *process_text(const struct process_history *history);
/* " It happened 3 times, for 20 s in all.", or "" if it happened once. */
const char *times_text(const struct process_history *history, const struct series *times,
		       bool at_least);
