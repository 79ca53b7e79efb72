/* Tells a GPU or NPU from other devices, for the kernel's log and for crash dumps. */
#pragma once

#include "format/base/span.h"

#include <limits.h>

struct file_name {
	char text[NAME_MAX + 1];
};

/* The last part of a link's target, or "" if there is no such link. */
struct file_name link_basename(int folder_fd, const char *link);
/* Whether this is one of the drivers whose GPUs have no DRM node of their own. */
bool driver_is_for_gpu(struct span driver);
/* Whether the device that has this folder of sysfs open is a GPU or NPU. */
bool device_is_gpu(int device_fd);
