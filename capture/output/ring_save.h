/*
 * Copies a ring while it is being written. These return 0 or a negative errno, and print nothing.
 */
#pragma once

#include "capture/output/ring.h"

/* Writes every segment to @fd as one recording, and ends the newest run there. */
int ring_save(int folder_fd, int fd);
/* Saves to a new file in the ring's own directory. Only the newest few such files are kept. */
int ring_save_inside(const struct ring *ring, uint64_t *sequence);
