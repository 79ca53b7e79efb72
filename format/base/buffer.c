#include "format/base/buffer.h"

#include "format/base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

char *buffer_reserve(struct buffer *buffer, size_t more)
{
	size_t capacity;
	char *data;

	if (buffer->failed)
		return NULL;
	if (more < buffer->capacity - buffer->size)
		return buffer->data + buffer->size;
	capacity = MAX(buffer->size + more + 1, buffer->capacity + buffer->capacity / 2 + 16);
	data = more < SIZE_MAX / 4 ? memory_resize(buffer->data, capacity, 1) : NULL;
	if (!data) {
		buffer->failed = true;
		return NULL;
	}
	data[buffer->size] = '\0';
	buffer->data = data;
	buffer->capacity = capacity;
	return data + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
	buffer->size = size;
	if (buffer->data)
		buffer->data[size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *to = buffer_reserve(buffer, size);

	if (!to || !size)
		return;
	memcpy(to, data, size);
	buffer_resize(buffer, buffer->size + size);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	va_list again;
	char *to;
	int size;

	va_copy(again, args);
	size = vsnprintf(NULL, 0, format, again);
	va_end(again);
	to = buffer_reserve(buffer, size);
	if (to)
		buffer->size += vsnprintf(to, (size_t)size + 1, format, args);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

int buffer_set(struct buffer *buffer, struct span content)
{
	buffer_clear(buffer);
	buffer_add(buffer, content.data, content.size);
	return buffer->failed ? -ENOMEM : 0;
}

void buffer_clear(struct buffer *buffer)
{
	buffer_resize(buffer, 0);
	buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
