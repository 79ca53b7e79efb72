/* Panfrost's ioctls. Each returns 0 or a negative errno. */
#pragma once

#include "format/base/buffer.h"
#include "format/mali/dump.h"

/* The most that any layout can give: eight blocks for each of 64 core groups. */
#define PANFROST_DUMP_CAPACITY (MALI_BLOCK_BYTES * 8 * 64)

/* -ENODEV unless @fd is Panfrost's. The same ioctl numbers mean other things to other drivers. */
int panfrost_check(int fd);
/* Appends a "NAME: VALUE" line for each parameter that the driver knows. */
void panfrost_params(int fd, struct buffer *text);
/* Returns -ENOSYS if the counters are locked. It does not disturb a program that is using them. */
int panfrost_probe(int fd);
/* Reserves the counters for @fd until it is closed, and starts them from 0. */
int panfrost_enable(int fd);
/* @into has PANFROST_DUMP_CAPACITY bytes. Fills in @span, all but MALI_SPAN_FROM_NS. */
int panfrost_dump(int fd, void *into, uint64_t span[MALI_SPAN_WORDS]);
