/* The output file: Prometheus's text format, followed by the ledger in comments. */
#pragma once

#include "analyze/export/prometheus/ledger.h"
#include "format/base/buffer.h"

#include <stdio.h>

#define PROMETHEUS_SIGNATURE "# Written by pcap-an export --prometheus."

/* What is known of the recorder now. It is not kept in the ledger. */
struct recorder_status {
	int64_t last_sample_unix_ns; /* or UNKNOWN */
	int64_t interval_ns;	     /* 0 if it is not known */
	bool is_recording;
	bool is_stale; /* the devices are not being watched, so only findings are shown */
};

/* Appends `name="value"` to a list of labels. */
void file_add_label(struct buffer *labels, const char *name, const char *value);
void file_write(FILE *file, const struct ledger *ledger, const struct recorder_status *status);
/*
 * Reads the ledger of an earlier output into an empty one. A file that is missing or is not ours
 * has none. Returns 0, -EBADMSG if the ledger is not as it was written, or another negative errno.
 */
int file_read(const char *path, struct ledger *ledger);
