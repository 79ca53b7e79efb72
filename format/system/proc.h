/* The files of /proc that tell of the machine's CPUs and memory, and of a process's use of them. */
#pragma once

#include "format/base/span.h"

/* The names of the system source's records that are no fixed path. */
#define SYSTEM_CLOCKS "/sys/devices/system/cpu/cpufreq/policy"
#define SYSTEM_ZONES "/sys/class/thermal/thermal_zone"

/*
 * The number after @key on the first line that starts with it, or -1. The key "MemTotal:" finds
 * 3900 in "MemTotal: 3900 kB", and "some" finds 15 in "some avg10=0.00 total=15".
 */
int64_t proc_value(struct span text, const char *key);

/* The ticks that all CPUs together have spent since the boot. */
struct cpu_ticks {
	int64_t busy, all;
};

/* Parses the first line of /proc/stat. Time that a hypervisor took away counts as busy. */
bool proc_parse_cpu(struct span text, struct cpu_ticks *ticks);

/* What /proc/PID/stat says of a process, or /proc/PID/task/TID/stat of a thread. */
struct task_usage {
	struct span comm;
	int64_t user_ticks, system_ticks, threads, start_ticks, rss_pages;
};

bool proc_parse_task(struct span text, struct task_usage *usage);
