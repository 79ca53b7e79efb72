/* A byte buffer that grows. */
#pragma once

#include "format/base/array.h"
#include "format/base/macros.h"
#include "format/base/span.h"

#include <stdarg.h>

/*
 * A buffer starts as { 0 }. A failed allocation sets @failed and turns later appends into no-ops,
 * so the caller can append many times and check once at the end.
 */
struct buffer {
	char *data; /* NULL, or followed by a NUL */
	size_t size, capacity;
	bool failed;
};

/* Makes room for @more bytes and the final NUL. Returns where to write them, or NULL. */
char *buffer_reserve(struct buffer *buffer, size_t more);
/* Sets the size, which must not exceed the room that was reserved. */
void buffer_resize(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));
/* Replaces the content. Returns 0 or -ENOMEM. */
int buffer_set(struct buffer *buffer, struct span content);
/* Empties the buffer and resets @failed, but keeps the memory for reuse. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

static inline const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){ buffer_text(buffer), buffer->size };
}
