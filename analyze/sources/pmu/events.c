#include "analyze/sources/pmu/events.h"

#include "format/perf/generic.h"
#include "format/perf/hisilicon.h"
#include "format/perf/resolve.h"

#include <stdlib.h>

/* With this many, the sums over CPUs add only an eighth to the rows. */
#define MANY_CPUS 8

/* With this many, a block's sums add only a twentieth to the rows. */
#define MANY_INTERVALS 20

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

#define SUMS \
	"recording, t_ns, series, amount, known_ns, enabled_ns, open_ns, measured_ns, skipped_ns"
#define SUMS_OF(import, t_ns, series, sums)                                           \
	INT((import)->recording), INT(t_ns), INT((series)->id), REAL((sums).amount),  \
		REAL((sums).known_ns), REAL((sums).enabled_ns), REAL((sums).open_ns), \
		REAL((sums).measured_ns), REAL((sums).skipped_ns)

static void end_block(const struct pmu_catalog *catalog, struct import *import,
		      struct pmu_series *series)
{
	if (series->block.open_ns && catalog->block_intervals >= MANY_INTERVALS)
		db_run_later(import->db,
			     "INSERT INTO stored_pmu_blocks (" SUMS ", intervals)"
			     " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			     SUMS_OF(import, catalog->block_ns, series, series->block),
			     INT(catalog->block_intervals));
	series->block = (struct pmu_series_sums){ 0 };
}

static void end_minute(const struct pmu_catalog *catalog, struct import *import,
		       struct pmu_series *series)
{
	if (series->minute.open_ns)
		db_run_later(import->db,
			     "INSERT INTO stored_pmu_minutes (" SUMS
			     ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
			     SUMS_OF(import, minute_of(catalog->block_ns), series, series->minute));
	series->minute = (struct pmu_series_sums){ 0 };
}

void pmu_catalog_start_interval(struct pmu_catalog *catalog, struct import *import, int64_t t_ns)
{
	if (catalog->block_intervals && t_ns / PMU_BLOCK_NS == catalog->block_ns / PMU_BLOCK_NS) {
		catalog->block_intervals++;
		return;
	}
	for (size_t i = 0; i < catalog->events.count; i++) {
		for (struct pmu_series *series = catalog->events.items[i]->series; series;
		     series = series->next) {
			end_block(catalog, import, series);
			if (minute_of(t_ns) != minute_of(catalog->block_ns))
				end_minute(catalog, import, series);
		}
	}
	catalog->block_ns = t_ns;
	catalog->block_intervals = 1;
}

void pmu_catalog_end_interval(struct pmu_catalog *catalog, struct import *import,
			      const struct step *step)
{
	bool has_many_cpus = (size_t)catalog->series_count >= MANY_CPUS * catalog->events.count;

	for (size_t i = 0; i < catalog->events.count; i++) {
		struct pmu_event *event = catalog->events.items[i];

		if (has_many_cpus && event->has_interval)
			db_run_later(
				import->db,
				"INSERT INTO stored_pmu_rates (recording, t_ns, event, dt_ns, per_s)"
				" VALUES (?, ?, ?, ?, ?)",
				INT(import->recording), INT(step->t_ns), INT(event->id),
				INT(step->dt_ns), REAL(event->per_s));
		event->has_interval = false;
		event->per_s = 0;
	}
}

void pmu_catalog_free(struct pmu_catalog *catalog)
{
	for (size_t i = 0; i < catalog->events.count; i++)
		event_free(catalog->events.items[i]);
	free(catalog->events.items);
	map_free(&catalog->by_key, NULL);
	topology_free(&catalog->topology);
}
