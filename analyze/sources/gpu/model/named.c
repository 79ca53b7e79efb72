#include "analyze/sources/gpu/model/named.h"

#include "analyze/base/memory.h"

#include <stdlib.h>

void *named_add(struct named_list *list, struct span name, size_t size)
{
	char *item = allocate(size + name.size + 1), *copy = item + size;

	span_copy(name, copy, name.size + 1);
	memcpy(item, &copy, sizeof(copy));
	map_put(&list->by_name, (struct span){ copy, name.size }, item);
	*APPEND(list->in_order) = item;
	return item;
}

void named_free(struct named_list *list, void (*release)(void *item))
{
	map_free(&list->by_name, NULL);
	for (size_t i = 0; i < list->in_order.count; i++) {
		if (release)
			release(list->in_order.items[i]);
		free(list->in_order.items[i]);
	}
	free(list->in_order.items);
	*list = (struct named_list){ 0 };
}
