#include "analyze/base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *arena_alloc(struct arena *arena, size_t size)
{
	return *APPEND(arena->blocks) = allocate(size);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	need_memory(vasprintf(&text, format, args) >= 0);
	va_end(args);
	return *APPEND(arena->blocks) = text;
}

void arena_free(struct arena *arena)
{
	for (size_t i = 0; i < arena->blocks.count; i++)
		free(arena->blocks.items[i]);
	free(arena->blocks.items);
	*arena = (struct arena){ 0 };
}
