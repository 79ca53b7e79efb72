/* Where buffers, arrays and maps get their memory. */
#pragma once

#include <stddef.h>

/*
 * A program that cannot go on without memory sets this to a function that ends it. Its buffers,
 * arrays and maps then never fail. While it is NULL, they return the failure to their caller.
 */
extern void (*memory_exhausted)(void);

/* As reallocarray(), but calls memory_exhausted before it fails. */
void *memory_resize(void *block, size_t count, size_t item_size);
