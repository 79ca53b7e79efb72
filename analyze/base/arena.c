#include "analyze/base/arena.h"

#include "analyze/base/message.h"

#include <stdio.h>
#include <stdlib.h>

static void *keep(struct arena *arena, void *block)
{
	need_memory(block);
	*OLD_APPEND(arena->blocks, arena->count, arena->capacity) = block;
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	return keep(arena, calloc(1, size));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	need_memory(vasprintf(&text, format, args) >= 0);
	va_end(args);
	return keep(arena, text);
}

void arena_free(struct arena *arena)
{
	for (size_t i = 0; i < arena->count; i++)
		free(arena->blocks[i]);
	free(arena->blocks);
	*arena = (struct arena){ 0 };
}
