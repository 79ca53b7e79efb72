#include "analyze/sources/gpu/model/named.h"

#include <stdlib.h>

void *named_add(struct named_list *list, struct span name, size_t size)
{
	char *item = calloc(1, size + name.size + 1), *copy;

	if (!item)
		return NULL;
	copy = item + size;
	span_copy(name, copy, name.size + 1);
	memcpy(item, &copy, sizeof(copy));
	if (array_reserve(list->items, list->capacity, list->count + 1) < 0 ||
	    map_put(&list->by_name, (struct span){ copy, name.size }, item) < 0) {
		free(item);
		return NULL;
	}
	list->items[list->count++] = item;
	return item;
}

void named_free(struct named_list *list, void (*release)(void *item))
{
	map_free(&list->by_name, NULL);
	for (size_t i = 0; i < list->count; i++) {
		if (release)
			release(list->items[i]);
		free(list->items[i]);
	}
	free(list->items);
	*list = (struct named_list){ 0 };
}
