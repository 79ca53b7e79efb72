/* The system's part of a report, and the rules that judge it. */
#pragma once

#include "analyze/report/findings.h"

/*
 * The condition for system_usage in a window. A row ends at the first sample of each minute, so the
 * view by minute tells how far back to seek.
 */
#define SYSTEM_OVER_WINDOW                                                               \
	OVER_WINDOW                                                                      \
	"AND t_ns >= (SELECT min(t_ns) FROM system_usage_by_minute WHERE recording = ?1" \
	" AND t_ns + dt_ns + 60000000000 > ?2) "

void system_gather_machine(struct gathering *g);
void system_gather_processes(struct gathering *g);

/* These give a finding its timeline: a size in system_usage, or a process's busiest thread. */
void system_show_level(struct gathering *g, struct finding *finding, const char *name);
void system_show_thread(struct gathering *g, struct finding *finding, const char *comm,
			int64_t pid);

void rule_out_of_memory(struct gathering *g);
void rule_cpu_bound(struct gathering *g);
