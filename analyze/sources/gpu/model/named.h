/* Things that a driver names, found by name and kept in order of arrival. */
#pragma once

#include "format/base/buffer.h"
#include "format/base/map.h"

/* Starts as { 0 }. An item is a struct whose first member is `const char *name`. */
struct named_list {
	struct map by_name;
	void **items;
	size_t count, capacity;
};

static inline void *named_find(const struct named_list *list, struct span name)
{
	return map_get(&list->by_name, name);
}

/* Adds a zeroed item of @size bytes with a copy of @name. NULL without memory. */
void *named_add(struct named_list *list, struct span name, size_t size);
/* Frees the items, after calling @release, unless NULL, on each. */
void named_free(struct named_list *list, void (*release)(void *item));

#define named_each(item, list)                                                       \
	for (size_t item##_index = 0;                                                \
	     item##_index < (list)->count && ((item) = (list)->items[item##_index]); \
	     item##_index++)
