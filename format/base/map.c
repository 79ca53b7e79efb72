#include "format/base/map.h"

#include "format/base/bytes.h"
#include "format/base/memory.h"

#include <errno.h>
#include <stdlib.h>

/* Open addressing with linear probing; a slot is empty when it has no value. */
struct map_slot {
	struct span key;
	size_t hash;
	void *value;
};

static uint64_t mix(uint64_t state, uint64_t word)
{
	state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return state ^ state >> 32;
}

uint64_t hash_bytes(struct span bytes, uint64_t seed)
{
	uint64_t state = mix(seed, bytes.size), tail = 0;

	for (; bytes.size >= 8; span_skip(&bytes, 8))
		state = mix(state, load_le64(bytes.data));
	for (size_t i = 0; i < bytes.size; i++)
		tail = tail << 8 | (uint8_t)bytes.data[i];
	return mix(mix(state, tail), 0);
}

static struct map_slot *find(const struct map *map, struct span key, size_t hash)
{
	for (size_t i = hash;; i++) {
		struct map_slot *slot = &map->slots[i & (map->capacity - 1)];

		if (!slot->value || (slot->hash == hash && span_equal(slot->key, key)))
			return slot;
	}
}

void *map_get(const struct map *map, struct span key)
{
	return map->count ? find(map, key, hash_bytes(key, 0))->value : NULL;
}

static int grow(struct map *map)
{
	struct map bigger = { NULL, map->count, map->capacity ? map->capacity * 2 : 16 };

	bigger.slots = memory_resize(NULL, bigger.capacity, sizeof(*bigger.slots));
	if (!bigger.slots)
		return -ENOMEM;
	memset(bigger.slots, 0, bigger.capacity * sizeof(*bigger.slots));
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*find(&bigger, map->slots[i].key, map->slots[i].hash) = map->slots[i];
	free(map->slots);
	*map = bigger;
	return 0;
}

int map_put(struct map *map, struct span key, void *value)
{
	size_t hash = hash_bytes(key, 0);
	struct map_slot *slot;

	if (map->count >= map->capacity / 2 && grow(map) < 0)
		return -ENOMEM;
	slot = find(map, key, hash);
	map->count += !slot->value;
	*slot = (struct map_slot){ key, hash, value };
	return 0;
}

void *map_remove(struct map *map, struct span key)
{
	size_t mask = map->capacity - 1, hole;
	void *value;

	if (!map->count)
		return NULL;
	hole = find(map, key, hash_bytes(key, 0)) - map->slots;
	value = map->slots[hole].value;
	if (!value)
		return NULL;
	/*
	 * A search stops at an empty slot, so fill the hole with any later entry that it would
	 * hide.
	 */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map->slots[i].hash) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
	while (*cursor < map->capacity) {
		void *value = map->slots[(*cursor)++].value;

		if (value)
			return value;
	}
	return NULL;
}

void map_free(struct map *map, void (*free_value)(void *))
{
	void *value;

	for (size_t cursor = 0; free_value && (value = map_next(map, &cursor));)
		free_value(value);
	free(map->slots);
	*map = (struct map){ 0 };
}
