#pragma once

#include "capture/options.h"

/* Each returns the exit status. @root_fd is --root, or "/". */
int recorder_run(const struct options *options, int root_fd);
int recorder_list(const struct options *options, int root_fd);
