/*
 * Merges the lines of the log into incidents, since one hang prints many.
 *
 * A line joins an open incident of its kind and device, unless the two name different processes. It
 * must come within 0.4 s of that incident's last line, which is less than any driver's timeout. A
 * message that the incident does not have yet may take up to 10 s, as "GPU reset succeeded" does
 * after "GPU reset begin". A line that only names a process gives it to the incidents just before
 * it.
 */
#pragma once

#include "analyze/sources/log/events.h"

struct incident;

/* The incidents that may still grow. Starts as { 0 }. */
struct incidents {
	ARRAY(struct incident *);
};

/* A line that matched the table, and when it was printed, as in struct kernel_event. */
struct logged {
	struct kmsg_line line;
	struct log_match match;
	struct span device;
	int64_t t_ns, before_ns;
};

void incidents_add(struct incidents *incidents, struct import *import, const struct logged *logged);
/* Stores them all, so that no later line joins one. */
void incidents_close(struct incidents *incidents, struct import *import);
void incidents_free(struct incidents *incidents);
