#include "analyze/sources/pmu/events.h"

#include "analyze/sources/pmu/totals.h"
#include "format/perf/generic.h"
#include "format/perf/hisilicon.h"
#include "format/perf/resolve.h"

#include <stdio.h>
#include <stdlib.h>

#define IDS_PER_RECORDING 1000000000

static int64_t make_id(const struct import *import, int64_t number)
{
	return (import->recording - 1) * IDS_PER_RECORDING + number;
}

static void event_free(struct pmu_event *event)
{
	while (event->series) {
		struct pmu_series *series = event->series;

		event->series = series->next;
		tally_free(&series->counted);
		tally_free(&series->opened);
		free(series);
	}
	map_free(&event->series_by_cpu, NULL);
	buffer_free(&event->key);
	free(event->unit);
	free(event);
}

/*
 * A config word can have any 64 bits. If it happens to equal UNKNOWN it is bound as NULL, and this
 * turns it back into its value.
 */
#define WORD_SQL "coalesce(?, 1 << 63)"

static void store_event(const struct pmu_event *event, struct import *import,
			const struct snapshot *snapshot, const struct group_event *opened)
{
	struct generic_name generic = generic_name(snapshot, opened->pmu, &opened->attr);
	const struct pmu_attr *attr = &opened->attr;
	struct buffer terms = { 0 };
	uint64_t partner;
	uint32_t type;
	bool raw = !pmu_type(snapshot, opened->pmu, &type) && type == attr->type;

	terms_decode(&terms, snapshot, opened->pmu, attr);
	db_run(import->db,
	       "INSERT INTO stored_pmu_events (id, recording, pmu, event, typed, type, config,"
	       " config1, config2, config3, terms, scale, unit, is_level, generic, partner_config)"
	       " VALUES (?, ?, ?, ?, ?, ?, " WORD_SQL ", " WORD_SQL ", " WORD_SQL ", " WORD_SQL
	       ", ?, ?, ?, ?, nullif(?, ''), ?)",
	       INT(event->id), INT(import->recording), TEXT(opened->pmu),
	       TEXT(pmu_event_name(event)), SPAN(opened->text), INT(attr->type),
	       INT(attr->config[0]), INT(attr->config[1]), INT(attr->config[2]),
	       INT(attr->config[3]), TEXT(raw ? buffer_text(&terms) : NULL), REAL(event->scale),
	       TEXT(event->unit), INT(event->level), TEXT(generic.text),
	       INT(hisilicon_latency_partner(opened, &partner) ? (int64_t)partner : UNKNOWN));
	buffer_free(&terms);
}

static void describe_event(struct pmu_event *event, const struct snapshot *snapshot,
			   const struct group_event *opened)
{
	struct event_traits traits = resolve_traits(snapshot, opened);

	event->scale = traits.scale;
	event->level = traits.level;
	event->fault = hisilicon_fault(snapshot, opened);
	event->unit = traits.unit.size ? copy_text(traits.unit) : NULL;
}

static struct pmu_event *find_or_add_event(struct pmu_catalog *catalog, struct import *import,
					   const struct snapshot *snapshot,
					   const struct group_event *opened)
{
	struct buffer key = { 0 };
	struct pmu_event *event;

	resolve_name(&key, opened->text);
	buffer_printf(&key, "%c%s", 0, opened->pmu);
	event = map_get(&catalog->by_key, buffer_span(&key));
	if (event) {
		buffer_free(&key);
		return event;
	}
	event = allocate(sizeof(*event));
	event->key = key;
	describe_event(event, snapshot, opened);
	map_put(&catalog->by_key, buffer_span(&event->key), event);
	*APPEND(catalog->events) = event;
	event->id = make_id(import, catalog->events.count);
	store_event(event, import, snapshot, opened);
	return event;
}

struct pmu_series *pmu_catalog_series(struct pmu_catalog *catalog, struct import *import,
				      const struct snapshot *snapshot,
				      const struct group_event *opened, int cpu)
{
	struct pmu_event *event = find_or_add_event(catalog, import, snapshot, opened);
	const struct die *die = topology_cpu(&catalog->topology, cpu);
	struct pmu_series *series = map_get(&event->series_by_cpu, MAP_KEY(cpu));

	if (series)
		return series;
	series = allocate(sizeof(*series));
	*series = (struct pmu_series){ make_id(import, ++catalog->series_count), cpu, event,
				       event->series };
	event->series = series;
	db_run(import->db,
	       "INSERT INTO stored_pmu_series (series, recording, event, cpu, socket, die) "
	       "VALUES (?, ?, ?, ?, ?, ?)",
	       INT(series->id), INT(import->recording), INT(event->id), INT(cpu),
	       INT(die && die->socket >= 0 ? die->socket : UNKNOWN),
	       INT(die ? die->number : UNKNOWN));
	map_put(&event->series_by_cpu, MAP_KEY(series->cpu), series);
	return series;
}

static struct pmu_series_sums series_sums(const struct pmu_series *series, size_t row)
{
	struct tally_sum counted = tally_get(&series->counted, row);
	struct tally_sum opened = tally_get(&series->opened, row);

	return (struct pmu_series_sums){
		.amount = counted.amount,
		.known_ns = counted.known_ns,
		.enabled_ns = counted.weight,
		.open_ns = opened.known_ns,
		.measured_ns = opened.amount,
		.skipped_ns = opened.weight,
	};
}

static struct pmu_figures sum_events(const struct pmu_catalog *catalog, const struct import *import,
				     struct pmu_event *const *events, size_t count, size_t row)
{
	struct pmu_sums total = { .sampled_ns = tally_get(&catalog->sampled, row).known_ns };

	for (size_t i = 0; i < count; i++)
		for (const struct pmu_series *series = events[i]->series; series;
		     series = series->next)
			pmu_sums_add(&total, series_sums(series, row));
	return pmu_sums_figures(&total, events[0]->level, summary_span_ns(import, row));
}

/*
 * Writes the rows of `summary` for @events, which share a name. The PMUs that one pattern matched
 * are thus added up, as perf stat does.
 */
static void summarize(const struct pmu_catalog *catalog, struct import *import,
		      struct pmu_event *const *events, size_t count)
{
	const char *name = pmu_event_name(events[0]);
	const char *unit = events[0]->unit ? events[0]->unit : "events";
	char rate_unit[128];

	snprintf(rate_unit, sizeof(rate_unit), "%.100s/s", unit);
	for (size_t row = 0; row < import->phase_count; row++) {
		struct pmu_figures sum = sum_events(catalog, import, events, count, row);

		if (events[0]->level) {
			summary_put(import, row, name, "pmu_mean", sum.mean, unit, sum.coverage);
			continue;
		}
		summary_put(import, row, name, "pmu_count", sum.count, unit, sum.coverage);
		summary_put(import, row, name, "pmu_per_s", sum.per_s, rate_unit, sum.coverage);
	}
}

static bool is_same_subject(const struct pmu_event *a, const struct pmu_event *b)
{
	return !strcmp(pmu_event_name(a), pmu_event_name(b));
}

static int compare_events(const void *left, const void *right)
{
	const struct pmu_event *a = *(struct pmu_event *const *)left;
	const struct pmu_event *b = *(struct pmu_event *const *)right;
	int order = strcmp(pmu_event_name(a), pmu_event_name(b));

	return order ? order : (a->id > b->id) - (a->id < b->id);
}

/*
 * Gives each HiSilicon latency event its partner: the event on the same PMU, with the same filters,
 * that counts its packets. If there are several, the one with the nearest id wins. Ids follow the
 * order of opening, so that is the one in its own group, if the group has one.
 */
static const char pair_latencies[] =
	"UPDATE stored_pmu_events AS d SET partner = (SELECT id FROM ("
	" SELECT n.id, min(abs(n.id - d.id)) FROM stored_pmu_events n"
	" WHERE n.recording = d.recording AND n.pmu = d.pmu AND n.config = d.partner_config"
	" AND n.config1 = d.config1 AND n.config2 = d.config2))"
	" WHERE recording = ? AND partner_config IS NOT NULL";

void pmu_catalog_finish(struct pmu_catalog *catalog, struct import *import)
{
	struct pmu_event **events = catalog->events.items;
	size_t first = 0;

	if (!catalog->events.count)
		return;
	qsort(events, catalog->events.count, sizeof(*events), compare_events);
	for (size_t i = 0; i < catalog->events.count; i++) {
		struct pmu_figures sum = sum_events(catalog, import, &events[i], 1, 0);

		db_run(import->db,
		       "UPDATE stored_pmu_events SET count = ?, per_s = ?, mean = ?, coverage = ?"
		       " WHERE id = ?",
		       REAL(sum.count), REAL(sum.per_s), REAL(sum.mean), REAL(sum.coverage),
		       INT(events[i]->id));
		if (i + 1 == catalog->events.count || !is_same_subject(events[i], events[i + 1])) {
			summarize(catalog, import, &events[first], i + 1 - first);
			first = i + 1;
		}
	}
	db_run(import->db, pair_latencies, INT(import->recording));
}

void pmu_catalog_free(struct pmu_catalog *catalog)
{
	for (size_t i = 0; i < catalog->events.count; i++)
		event_free(catalog->events.items[i]);
	free(catalog->events.items);
	map_free(&catalog->by_key, NULL);
	topology_free(&catalog->topology);
	tally_free(&catalog->sampled);
}
