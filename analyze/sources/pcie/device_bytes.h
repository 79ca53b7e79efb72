/*
 * Fills the view pcie_device_bytes and its twin by minute. The pcie model adds what the kernel
 * counts. The model of any other source may add what its devices count, from its own intervals:
 *
 *     start():   bytes = device_bytes_new(import, SOURCE_NVIDIA);
 *                gpu = device_bytes_counter(bytes, &(struct device_counter){
 *                        "0000:19:00.0", "nvml" });
 *     step():    device_bytes_add(bytes, gpu, &(struct device_interval){
 *                        step->t_ns, step->dt_ns, .to_device = rx, .to_host = tx });
 *     finish():  device_bytes_finish(bytes);
 *     free():    device_bytes_free(bytes);
 */
#pragma once

#include "analyze/replay/model.h"

struct device_bytes;

/* What one PCI function counts in one way. The views take its label from pcie_devices. */
struct device_counter {
	const char *address;  /* as in lspci -D */
	const char *basis;    /* block, net, rdma or nvml */
	const char *root_bus; /* for pcie_kernel_bytes; NULL unless the kernel did the counting */
};

struct device_interval {
	int64_t t_ns, dt_ns;
	int64_t to_device, to_host; /* bytes, or UNKNOWN */
	int64_t skew_ns;	    /* the true time between the two reads, less @dt_ns */
	/* The capacity of the function's link in one direction; 0 if it is unknown. */
	double link_bytes_per_s;
};

struct device_bytes *device_bytes_new(struct import *import, enum source_id source);
/* Returns the counter's id, which is the same for equal counters. */
int64_t device_bytes_counter(struct device_bytes *bytes, const struct device_counter *counter);
/* A counter's intervals must not overlap. Add those in which the device was idle too. */
void device_bytes_add(struct device_bytes *bytes, int64_t counter,
		      const struct device_interval *interval);
/* Stores the last rows, the sums by minute, and the rows of `summary`. */
void device_bytes_finish(struct device_bytes *bytes);
/* Accepts NULL. */
void device_bytes_free(struct device_bytes *bytes);
/* Call from a module's totals(). Adds the rows of `summary` for the counters that @source read. */
void device_bytes_summarize(struct import *import, enum source_id source);
