/*
 * pcap-an has one answer to running out of memory: it says so and exits with status 2. On the way
 * out it removes an unfinished output file and rolls back an unfinished import.
 *
 * So nothing in analyze/ returns -ENOMEM. Buffers, arrays and maps cannot fail here, and their
 * results need no check. Any other call into format/ that can return -ENOMEM goes through
 * need_memory().
 */
#pragma once

#include "format/base/array.h"
#include "format/base/span.h"

/* Called once at the start, so that format/'s buffers, arrays and maps follow the policy. */
void memory_configure(void);
_Noreturn void out_of_memory(void);

static inline void need_memory(bool got_it)
{
	if (!got_it)
		out_of_memory();
}

/* Zeroed memory, to be freed with free(). */
void *allocate(size_t size);
/* A copy with a NUL at its end, to be freed with free(). */
char *copy_text(struct span text);

/* Adds an item to the end of an ARRAY() and points to it. The caller fills it in. */
#define APPEND(array) \
	(need_memory(ARRAY_RESERVE(array, (array).count + 1) >= 0), &(array).items[(array).count++])
