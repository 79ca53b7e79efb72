/* What a redacted recording keeps of perf counters, for every source that opens some. */
#pragma once

#include "analyze/privacy/redact.h"

rewrite rewrite_perf_group;

#define PMU_PATH "/sys/bus/event_source/devices/*"

/* Rows for a list of struct redact_rule. */
/* clang-format off */
#define PERF_REDACT_RULES \
	{ RECORD_COUNTS, "counts/*" }, \
	{ RECORD_COUNTS, "counts/*/cpu*" }, \
	{ RECORD_NOTE, "group/*", rewrite_perf_group }, \
	{ RECORD_NOTE, "group/*/cpu*", rewrite_perf_group }, \
	{ RECORD_FILE, PMU_PATH "/@(type|cpumask|cpus|die" GLOB_NUMBER "|identifier|bus|bdf_*)" }, \
	{ RECORD_FILE, PMU_PATH "/@(format|events)/*" }, \
	{ RECORD_LINK, PMU_PATH }, \
	{ RECORD_FILE, "/sys/devices/system/cpu/online" }, \
	{ RECORD_FILE, "/sys/devices/system/cpu/*/topology/@(physical_package_id|die_id)" }, \
	{ RECORD_FILE, "/sys/devices/system/node/*/cpulist" }, \
	{ RECORD_FILE, "/sys/devices/pci*/*/numa_node" }
/* clang-format on */
