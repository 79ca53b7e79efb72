/* Copies of a ring, made while it is written. These return 0 or a negative errno, silently. */
#pragma once

#include "capture/output/ring.h"

/* Writes every segment to @fd as one recording, and ends the newest run there. */
int ring_save(int folder_fd, int fd);
/* The same into a new file in the directory, of which the last few are kept. */
int ring_save_inside(const struct ring *ring, uint64_t *sequence);
