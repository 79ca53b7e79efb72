/* The findings about devices that come from the view kernel_events. */
#pragma once

#include "analyze/report/findings.h"

void rule_logged_faults(struct gathering *g);

/* "firefox (pid 2000)", or as much of that as is known; NULL if the kernel named no process. */
const char *logged_process(struct report *report, const char *comm, int64_t pid);
/* "About 5 min before the recording. ", or "" for an event of the run itself. */
const char *logged_earlier(struct report *report, bool earlier, int64_t t_ns);
