/* The version of Linux, for the few things that a driver's text does not tell. */
#pragma once

#include "format/base/span.h"

#define LINUX(major, minor) ((major)*1000 + (minor))

/* LINUX(6, 12) for a release such as "6.12.48+deb13-amd64", or 0 if it is not of that form. */
int kernel_version(struct span release);
