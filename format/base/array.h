/* Arrays that grow. */
#pragma once

#include <errno.h>
#include <stddef.h>

/* The type of an array of @type. It starts as { 0 }, and its owner frees .items. */
#define ARRAY(type)                     \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* Makes room for @wanted items in all, and zeroes the new room. Returns 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, wanted) \
	array_reserve_bytes(&(array).items, &(array).capacity, (wanted), sizeof(*(array).items))

/* Adds an item at the end, given as an expression of the item's type. Returns 0 or -ENOMEM. */
#define ARRAY_ADD(array, ...)                        \
	(ARRAY_RESERVE(array, (array).count + 1) < 0 \
		 ? -ENOMEM                           \
		 : ((array).items[(array).count++] = (__VA_ARGS__), 0))

int array_reserve_bytes(void *items_pointer, size_t *capacity, size_t count, size_t item_size);
