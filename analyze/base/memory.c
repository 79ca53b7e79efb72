#include "analyze/base/memory.h"

#include "analyze/base/message.h"
#include "format/base/memory.h"

#include <stdio.h>
#include <stdlib.h>

void memory_configure(void)
{
	memory_exhausted = out_of_memory;
}

void out_of_memory(void)
{
	progress_end();
	/* message() would need memory. */
	fputs("pcap-an: out of memory\n", stderr);
	exit(STATUS_UNUSABLE);
}

void *allocate(size_t size)
{
	void *block = calloc(1, size);

	need_memory(block);
	return block;
}

char *copy_text(struct span text)
{
	char *copy = span_dup(text);

	need_memory(copy);
	return copy;
}
