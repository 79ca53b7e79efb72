/*
 * A report is many small things that all end together, so they share one arena. Nothing has been
 * written while it is gathered, and running out of memory simply ends the program.
 */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/buffer.h"

/* Starts as { 0 }. */
struct arena {
	void **blocks;
	size_t count, capacity;
};

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);
void arena_free(struct arena *arena);

/* Points to a new last item of an array, which its owner frees. */
#define OLD_APPEND(items, count, capacity) \
	(need_memory(array_reserve(items, capacity, (count) + 1) >= 0), &(items)[(count)++])
