/* Decides which lines of the kernel's log are recorded, and in what form. */
#pragma once

#include "capture/core/source.h"
#include "format/log/messages.h"

#define FILTER_BUDGETS 256

/* Starts as { 0 }. */
struct log_filter {
	struct snapshot gpus; /* the names of the GPUs and NPUs that have been seen */
	int64_t listed_ns;    /* when they were last listed; 0 before that */
	/* For each message of each device, the time by which it has earned all that it has used. */
	int64_t spent_until_ns[FILTER_BUDGETS];
};

enum log_verdict {
	LOG_UNRELATED,
	LOG_IN_STORM, /* it is wanted, but too many like it have come */
	LOG_KEPT,
	LOG_KEPT_FAULT,
};

/* Appends the line to @out, if it is to be recorded. */
enum log_verdict log_filter_apply(struct log_filter *filter, struct source *source,
				  const struct kmsg_line *line, struct buffer *out);
/* Adds the GPUs and NPUs that sysfs lists now to those that the filter knows. */
void log_filter_list_gpus(struct log_filter *filter, struct source *source);
void log_filter_free(struct log_filter *filter);
