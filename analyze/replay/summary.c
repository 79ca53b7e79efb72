#include "analyze/replay/totals.h"

#include <stdlib.h>

static void add(struct tally_sum *sum, double amount, double weight, int64_t known_ns)
{
	sum->amount += amount;
	sum->weight += weight;
	sum->peak = MAX(sum->peak, amount);
	sum->known_ns += known_ns;
}

/* Place 0 holds the whole run, since the time before the first mark has no row of its own. */
void tally_add(struct tally *tally, size_t phase, double amount, double weight, int64_t known_ns)
{
	need_memory(ARRAY_RESERVE(*tally, phase + 1) >= 0);
	add(&tally->items[0], amount, weight, known_ns);
	if (phase)
		add(&tally->items[phase], amount, weight, known_ns);
}

struct tally_sum tally_get(const struct tally *tally, size_t row)
{
	return row < tally->capacity ? tally->items[row] : (struct tally_sum){ 0 };
}

void tally_free(struct tally *tally)
{
	free(tally->items);
	*tally = (struct tally){ 0 };
}

int64_t summary_span_ns(const struct import *import, size_t row)
{
	return row ? import->phases[row].dt_ns : import->last_ns - import->first_ns;
}

/* Two subjects that differ only in bytes that are not UTF-8 can collide, and are then unknown. */
void summary_put(struct import *import, size_t row, const char *subject, const char *metric,
		 double value, const char *unit, double coverage)
{
	db_run(import->db,
	       "INSERT INTO stored_summary (recording, phase, subject, metric, value, unit, coverage) "
	       "VALUES (?, ?, ?, ?, ?, ?, ?) "
	       "ON CONFLICT DO UPDATE SET value = NULL, coverage = 0",
	       INT(import->recording), TEXT(import->phases[row].name), TEXT(subject), TEXT(metric),
	       REAL(value), TEXT(unit), REAL(coverage));
}
