/* The recorder that top starts when it is given no input. */
#pragma once

#include "analyze/live/feed.h"

#include <sys/types.h>

struct own_recorder {
	pid_t pid;    /* 0 if there is none */
	int messages; /* its stderr, or -1 */
};

/* Returns a feed of its recording, or NULL after a message. */
struct feed *own_recorder_start(struct own_recorder *recorder);
/* Passes on to stderr what it has said so far. */
void own_recorder_tell(const struct own_recorder *recorder);
void own_recorder_stop(struct own_recorder *recorder);
