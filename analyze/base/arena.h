/* An arena owns many small blocks of memory that are all freed together. */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/macros.h"

/* Starts as { 0 }. */
struct arena {
	ARRAY(void *) blocks;
};

/* Returns zeroed memory. */
void *arena_alloc(struct arena *arena, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);
void arena_free(struct arena *arena);
