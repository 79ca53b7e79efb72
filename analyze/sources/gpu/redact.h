#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule gpu_redact_rules[];
/* Appends the alias of a process's name. Every source uses it, so that they agree. */
rewrite gpu_rewrite_process;

/* The rows for the files that describe a process, for any source that records those. */
rewrite gpu_rewrite_comm, gpu_rewrite_stat, gpu_rewrite_cgroup;
#define GPU_PROCESS_REDACT_RULES                                                 \
	{ RECORD_FILE, "/proc/" GLOB_NUMBER "/comm", gpu_rewrite_comm },         \
		{ RECORD_FILE, "/proc/" GLOB_NUMBER "/stat", gpu_rewrite_stat }, \
	{                                                                        \
		RECORD_FILE, "/proc/" GLOB_NUMBER "/cgroup", gpu_rewrite_cgroup  \
	}

/* Takes the addresses out of /proc/PID/stat, which version 1.0.0 recorded whole. */
bool gpu_scrub(const struct record *record, struct buffer *out);
