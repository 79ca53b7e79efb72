/*
 * The records of /dev/kmsg, as Linux's Documentation/ABI/testing/dev-kmsg describes them:
 *
 *   3,812,5140900,-;panfrost ff9a0000.gpu: gpu sched timeout, js=1
 *    SUBSYSTEM=platform
 *    DEVICE=+platform:ff9a0000.gpu
 *
 * We call one such record a *line* of the log, since "record" has another meaning here.
 */
#pragma once

#include "format/base/buffer.h"

#define KMSG_WARNING 4

/* The names of the log source's records. docs/system.md says what each holds. */
#define KMSG_NEW "/dev/kmsg"
#define KMSG_EARLIER "earlier"
#define KMSG_SKIPPED "skipped"

struct kmsg_line {
	struct span head;	/* up to and including the semicolon */
	struct span text;	/* with the kernel's \xNN escapes */
	struct span properties; /* the indented lines that follow, with their newlines */
	bool from_kernel;	/* user space did not write it */
	unsigned level;
	int64_t sequence;
	int64_t time_ns; /* by the kernel's own clock, which is close to CLOCK_MONOTONIC */
};

/* Takes the next line from the front of @rest, passing over any that is malformed. */
bool kmsg_next(struct span *rest, struct kmsg_line *line);
/*
 * The device that printed the line, such as 0000:03:00.0, or an empty span. It is taken from
 * DEVICE=, or else from the "DRIVER DEVICE: " that starts the text.
 */
struct span kmsg_device(const struct kmsg_line *line);
/* Appends @text with its \xNN escapes undone. */
void kmsg_unescape(struct buffer *out, struct span text);
/* Appends @text with "[address]" in place of each number that may be a memory address. */
void kmsg_hide_addresses(struct buffer *out, struct span text);
