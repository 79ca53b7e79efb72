#include "format/base/memory.h"

#include <stdlib.h>

void (*memory_exhausted)(void);

void *memory_resize(void *block, size_t count, size_t item_size)
{
	size_t size;

	block = __builtin_mul_overflow(count, item_size, &size) ? NULL : realloc(block, size);
	if (!block && memory_exhausted)
		memory_exhausted();
	return block;
}
