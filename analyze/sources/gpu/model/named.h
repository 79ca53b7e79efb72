/* A list of things that have names, such as engines, in the order of their arrival. */
#pragma once

#include "format/base/array.h"
#include "format/base/map.h"

/* Starts as { 0 }. An item is a struct whose first member is `const char *name`. */
struct named_list {
	struct map by_name;
	ARRAY(void *) in_order;
};

static inline void *named_find(const struct named_list *list, struct span name)
{
	return map_get(&list->by_name, name);
}

static inline size_t named_count(const struct named_list *list)
{
	return list->in_order.count;
}

/* Adds a zeroed item of @size bytes with a copy of @name. */
void *named_add(struct named_list *list, struct span name, size_t size);
/* Calls @release on each item, unless it is NULL, and frees them. Leaves the list empty. */
void named_free(struct named_list *list, void (*release)(void *item));

#define named_each(item, list)                                                         \
	for (size_t item##_index = 0; item##_index < (list)->in_order.count &&         \
				      ((item) = (list)->in_order.items[item##_index]); \
	     item##_index++)
