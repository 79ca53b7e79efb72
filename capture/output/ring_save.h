/* Copies a ring while it is being written. */
#pragma once

#include "capture/output/ring.h"

/*
 * Writes every segment to @fd as one recording, and ends the newest run there. Returns 0 or a
 * negative errno, and prints nothing.
 */
int ring_save(int folder_fd, int fd);
