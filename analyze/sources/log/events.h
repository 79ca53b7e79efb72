/* Adds rows to the view kernel_events, for the log's model and for the other sources of events. */
#pragma once

#include "analyze/replay/model.h"
#include "format/log/messages.h"

/* Whether an event belongs to a window. A fault's line may come after the run's last sample. */
#define EVENT_IN_WINDOW                                                                         \
	" recording = ?1 AND (t_ns >= ?2 OR earlier AND ?2 <= (SELECT first_ns FROM recordings" \
	" WHERE recording = ?1)) AND (t_ns < ?3 OR ?3 >= (SELECT first_ns + duration_ns"        \
	" FROM recordings WHERE recording = ?1)) "

/* A short name for an event, such as "gpu_hang 0000:03:00.0 firefox". */
#define EVENT_NAME "kind || coalesce(' ' || device, '') || coalesce(' ' || comm, '')"

/* Its members are the columns of stored_kernel_events. An empty text and a pid of 0 are unknown. */
struct kernel_event {
	int64_t t_ns, dt_ns, before_ns;
	enum event_kind kind;
	struct span device, comm, detail;
	int64_t pid, lines;
	bool fault;
	const char *basis;
};

void kernel_event_put(struct import *import, const struct kernel_event *event);
/* Takes any note of the source `run`, and adds a row if it tells of a new crash dump. */
void kernel_event_from_dump(struct import *import, const struct reading *reading);
