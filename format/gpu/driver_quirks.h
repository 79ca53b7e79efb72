/*
 * The ways in which single GPU drivers differ from Documentation/gpu/drm-usage-stats.rst in Linux.
 * Code that must treat one driver specially tests a field of this table, never the driver's name.
 * (The sensors of each driver are in sensors.c.)
 */
#pragma once

#include "format/record.h"

struct driver_quirks {
	const char *driver; /* drm-driver in fdinfo, or DRIVER in the device's uevent */
	/*
	 * Reading fdinfo resumes the device and restarts its idle timer. The recorder therefore
	 * reads an idle client seldom, and not at all while the device is suspended.
	 */
	bool read_wakes_device;
	/* Reading fdinfo can crash the kernel, so the recorder never does. */
	bool read_can_crash;
	/* The driver prints no line for an engine until the client has used that engine. */
	bool omits_unused_engines;
	/*
	 * The counters may leave out a job that is still running. The driver adds it when it ends,
	 * or when its context is switched out.
	 */
	bool credits_jobs_late;
	/* An engine holds two jobs, and both count as running. Its busy time is an estimate. */
	bool counts_waiting_job;
	/* A compute client's buffers count as active for as long as it has a queue, even if idle.
	 */
	bool active_while_idle;
	/*
	 * Before this kernel_version(), a running job leaves no sign in fdinfo, and its count can
	 * wrap. 0 if no version has that fault.
	 */
	int counts_running_job_since;
	/* Its drm-total-memory is too high. The true total is the sum of these two keys. */
	const char *total_memory_parts[2];
	/* Some of its devices have their model in the sysfs file product_name. */
	bool has_product_name;
	/* A text can end after the header, with no engine or memory line. It is not a reading. */
	bool may_print_only_header;
	/*
	 * The driver prints busy time only while this value is in the device's sysfs file
	 * `profiling`. It is 0 for a driver that always counts.
	 */
	int profiling_value;
	/* Versions that lack that file print a busy time of 0 while they are not counting. */
	bool prints_zero_while_off;
	/*
	 * Every engine but this one stands for several rings, whose times are added up although the
	 * driver prints no capacity. A utilization of 1 does not mean that such an engine is full.
	 */
	const char *only_single_ring;
	/* The nodes belong to the display controller. The GPU is the device linked in this folder.
	 */
	const char *gpu_folder;
	/* fdinfo tells nothing, but this other source does. 0 if there is none. */
	enum source_id measured_by;
};

/* Never NULL: for a driver that is not in the table, every field is false, 0 or NULL. */
const struct driver_quirks *driver_quirks_find(struct span driver);
