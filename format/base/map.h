/* A hash table from bytes to pointers. Starts as { 0 }. */
#pragma once

#include "format/base/span.h"

struct map_slot;

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

/* Uses the bytes of a variable, such as a number, as a key. */
#define MAP_KEY(object) ((struct span){ (const char *)&(object), sizeof(object) })

void *map_get(const struct map *map, struct span key);
/*
 * Adds or replaces an entry, and returns 0 or -ENOMEM. @value must not be NULL. The map does not
 * copy the key's bytes, so they should be part of @value.
 */
int map_put(struct map *map, struct span key, void *value);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, struct span key);
/*
 * Returns each value in turn, in no useful order, and then NULL. Start @cursor at 0, and do not
 * change the map between calls.
 */
void *map_next(const struct map *map, size_t *cursor);
/* Empties the map, calling @free_value, unless NULL, on each value. */
void map_free(struct map *map, void (*free_value)(void *));

/* A hash that is the same on every machine. It is not cryptographic. */
uint64_t hash_bytes(struct span bytes, uint64_t seed);
