#include "format/base/array.h"

#include "format/base/macros.h"
#include "format/base/memory.h"

#include <string.h>

int array_reserve_bytes(void *items_pointer, size_t *capacity, size_t count, size_t item_size)
{
	size_t grown = MAX(count, *capacity * 2);
	char *items;

	if (count <= *capacity)
		return 0;
	memcpy(&items, items_pointer, sizeof(items));
	items = memory_resize(items, grown, item_size);
	if (!items)
		return -ENOMEM;
	memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return 0;
}
