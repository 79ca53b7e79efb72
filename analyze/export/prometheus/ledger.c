#include "analyze/export/prometheus/ledger.h"

#include "analyze/module.h"
#include "analyze/spans/time_set.h"
#include "format/base/buffer.h"

#include <stdlib.h>

/* With this many series a metric is full, and forgets the counters that have long had no row. */
#define SERIES_MOST 256
#define FORGOTTEN_AFTER_NS (60 * NS_PER_MINUTE)
#define HELD_NS (10 * NS_PER_MINUTE)

void ledger_init(struct ledger *ledger)
{
	struct module_rows metrics = MODULE_ROWS(prometheus_metrics);

	*ledger = (struct ledger){ 0 };
	for (size_t i = 0; i < metrics.count; i++)
		*APPEND(ledger->families) =
			(struct family){ metrics.items[i].row, .floor_ns = TIME_START,
					 .shown_ns = TIME_START };
	free(metrics.items);
}

static void free_series(void *series)
{
	free(((struct time_series *)series)->labels);
	free(series);
}

void ledger_free(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->families.count; i++) {
		map_free(&ledger->families.items[i].by_labels, free_series);
		free(ledger->families.items[i].series.items);
	}
	free(ledger->families.items);
	free(ledger->runs.items);
}

struct family *ledger_family(struct ledger *ledger, struct span name)
{
	for (size_t i = 0; i < ledger->families.count; i++)
		if (span_is(name, ledger->families.items[i].metric->name))
			return &ledger->families.items[i];
	return NULL;
}

struct counted_run *ledger_run(struct ledger *ledger, const struct run_name *id)
{
	for (size_t i = 0; i < ledger->runs.count; i++)
		if (!strcmp(ledger->runs.items[i].id.text, id->text))
			return &ledger->runs.items[i];
	return NULL;
}

struct time_series *family_add(struct family *family, struct span labels)
{
	struct time_series *series = map_get(&family->by_labels, labels);

	if (series)
		return series;
	series = allocate(sizeof(*series));
	series->labels = copy_text(labels);
	map_put(&family->by_labels, span_of(series->labels), series);
	*APPEND(family->series) = series;
	return series;
}

/* The labels up to the last one's opening quote. A quote within a value follows a backslash. */
static struct span group_of(struct span labels)
{
	for (size_t size = labels.size; size-- > 2;)
		if (!memcmp(labels.data + size - 2, "=\"", 2))
			return (struct span){ labels.data, size };
	return labels;
}

struct time_series *family_series_for(struct family *family, struct span labels, bool is_idle)
{
	struct time_series *series = map_get(&family->by_labels, labels);
	size_t room = is_idle ? SERIES_MOST / 2 : SERIES_MOST;
	struct buffer other = { 0 };

	if (series || !family->metric->churns || family->series.count < room)
		return series ?: family_add(family, labels);
	if (is_idle)
		return NULL;
	buffer_printf(&other, "%.*s(other)\"", SPAN_ARGS(group_of(labels)));
	series = family_add(family, buffer_span(&other));
	buffer_free(&other);
	return series;
}

static bool is_remembered(const struct family *family, const struct time_series *series,
			  int64_t clock_ns)
{
	int64_t unseen_ns = clock_ns - series->seen_ns;

	if (family->metric->type == PROMETHEUS_COUNTER)
		return family->series.count < SERIES_MOST || unseen_ns < FORGOTTEN_AFTER_NS;
	return series->has_row || (series->is_held && series->settled && unseen_ns < HELD_NS);
}

static void forget_series(struct family *family, int64_t clock_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < family->series.count; i++) {
		struct time_series *series = family->series.items[i];

		if (is_remembered(family, series, clock_ns))
			family->series.items[kept++] = series;
		else
			free_series(map_remove(&family->by_labels, span_of(series->labels)));
	}
	family->series.count = kept;
}

void ledger_begin_update(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->families.count; i++) {
		struct family *family = &ledger->families.items[i];

		for (size_t s = 0; s < family->series.count; s++) {
			struct time_series *series = family->series.items[s];

			series->tail = 0;
			series->retold = series->settled;
			series->has_row = series->is_known = series->is_unknown = false;
			series->may_be_idle = false;
		}
		family->next_shown_ns = TIME_START;
		forget_series(family, ledger->clock_ns);
	}
}

void ledger_settle_tails(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->families.count; i++) {
		struct family *family = &ledger->families.items[i];

		family->floor_ns = family->shown_ns;
		for (size_t s = 0; s < family->series.count; s++)
			family->series.items[s]->settled = family->series.items[s]->value;
	}
}

/*
 * When a process changes its name, the rows of its tail go to another series. The first cannot give
 * back what it has shown. So it keeps that amount, and the second does not count it again.
 */
static void keep_what_was_shown(struct family *family, struct time_series *first)
{
	struct span group = group_of(span_of(first->labels));

	for (size_t i = 0; i < family->series.count && first->retold < first->value; i++) {
		struct time_series *second = family->series.items[i];
		double moved = MIN(first->value - first->retold, second->retold - second->value);

		if (moved <= 0 || !span_equal(group, group_of(span_of(second->labels))))
			continue;
		first->settled += moved;
		first->retold += moved;
		second->settled -= moved;
		second->retold -= moved;
	}
}

static void raise_counters(struct family *family, int64_t clock_ns)
{
	for (size_t i = 0; family->metric->churns && i < family->series.count; i++)
		keep_what_was_shown(family, family->series.items[i]);
	for (size_t i = 0; i < family->series.count; i++) {
		struct time_series *series = family->series.items[i];

		series->value = MAX(series->value, series->settled + series->tail);
		if (series->has_row)
			series->seen_ns = clock_ns;
	}
	family->shown_ns = family->next_shown_ns;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp((*(struct time_series *const *)left)->labels,
		      (*(struct time_series *const *)right)->labels);
}

void ledger_end_update(struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->families.count; i++) {
		struct family *family = &ledger->families.items[i];

		if (!family->series.count)
			continue;
		qsort(family->series.items, family->series.count, sizeof(struct time_series *),
		      compare_labels);
		if (family->metric->type == PROMETHEUS_COUNTER)
			raise_counters(family, ledger->clock_ns);
		else
			forget_series(family, ledger->clock_ns);
	}
}

bool family_shows(const struct family *family, const struct time_series *series)
{
	return family->metric->type != PROMETHEUS_COUNTER || series->is_known ||
	       (series->may_be_idle && !series->is_unknown);
}
