#include "analyze/top/history.h"

#include <math.h>
#include <stdlib.h>

struct history_slot {
	int64_t number, known_ns;
	double sum; /* of each value times its time */
};

/* Slot number N is at N % HISTORY_SLOTS. */
struct trail {
	struct history_slot slots[HISTORY_SLOTS];
	int64_t last_number;
	char key[];
};

static struct trail *find_trail(struct history *history, const char *key)
{
	struct trail *trail = map_get(&history->trails, span_of(key));

	if (!trail) {
		trail = allocate(sizeof(*trail) + strlen(key) + 1);
		memcpy(trail->key, key, strlen(key) + 1);
		map_put(&history->trails, span_of(trail->key), trail);
	}
	return trail;
}

static void add_value(struct trail *trail, int64_t slot_ns, struct time_span span, double value)
{
	for (int64_t number = span.from_ns / slot_ns; number * slot_ns < span.to_ns; number++) {
		struct history_slot *slot = &trail->slots[number % HISTORY_SLOTS];
		int64_t dt_ns = MIN(span.to_ns, (number + 1) * slot_ns) -
				MAX(span.from_ns, number * slot_ns);

		if (slot->number != number)
			*slot = (struct history_slot){ number };
		slot->known_ns += dt_ns;
		slot->sum += value * (double)dt_ns;
		trail->last_number = MAX(trail->last_number, number);
	}
}

static void forget_from(struct history *history, int64_t first_number)
{
	ARRAY(struct trail *) unused = { 0 };
	struct trail *trail;

	for (size_t cursor = 0; (trail = map_next(&history->trails, &cursor));) {
		for (size_t i = 0; i < HISTORY_SLOTS; i++)
			if (trail->slots[i].number >= first_number)
				trail->slots[i] = (struct history_slot){ 0 };
		if (trail->last_number < first_number - HISTORY_SLOTS)
			*APPEND(unused) = trail;
	}
	for (size_t i = 0; i < unused.count; i++)
		free(map_remove(&history->trails, span_of(unused.items[i]->key)));
	free(unused.items);
}

void history_read(struct history *history, int64_t slot_ns, struct time_span span, struct db *db,
		  sqlite3_stmt *query)
{
	history->slot_ns = slot_ns;
	forget_from(history, span.from_ns / slot_ns);
	while (db_next(db, query)) {
		int64_t t_ns = column_int(query, 1);
		struct time_span part =
			span_overlap(span, (struct time_span){ t_ns, t_ns + column_int(query, 2) });
		double value = column_real(query, 3);

		if (!isnan(value) && !span_is_empty(part))
			add_value(find_trail(history, column_text(query, 0)), slot_ns, part, value);
	}
}

double history_value(const struct history *history, const char *key, int64_t t_ns)
{
	const struct trail *trail = map_get(&history->trails, span_of(key));
	const struct history_slot *slot;

	if (!trail || t_ns < 0)
		return NAN;
	slot = &trail->slots[t_ns / history->slot_ns % HISTORY_SLOTS];
	if (slot->number != t_ns / history->slot_ns || !slot->known_ns)
		return NAN;
	return slot->sum / (double)slot->known_ns;
}

void history_free(struct history *history)
{
	map_free(&history->trails, free);
	*history = (struct history){ 0 };
}
