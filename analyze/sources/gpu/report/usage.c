/* Adds up the GPU clients' work and memory by process and by cgroup. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/sources/gpu/totals_between.h"

#include <math.h>
#include <stdlib.h>

#define USAGE_ROWS_MOST 2e6
#define WORK_BY_SAMPLE \
	"SELECT t_ns, dt_ns, utilization AS value, client, engine FROM gpu_usage WHERE" IN_WINDOW
#define WORK_BY_MINUTE                                                                       \
	"SELECT t_ns, dt_ns, utilization AS value, peak_utilization AS peak, client, engine" \
	" FROM gpu_usage_by_minute WHERE" IN_WINDOW

static const struct track_query engine_query = {
	"SELECT t_ns, dt_ns, utilization AS value, freq_hz AS second_value, device, engine"
	" FROM gpu_device_usage WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, utilization AS value, peak_utilization AS peak,"
	" freq_hz AS second_value, peak_freq_hz AS second_peak, device, engine"
	" FROM gpu_device_usage_by_minute WHERE" IN_WINDOW,
};

static const char one_engine_query[] =
	"SELECT t_ns, dt_ns, utilization AS value"
	" FROM gpu_device_usage WHERE" IN_WINDOW "AND device = ?4 AND engine = ?5";

static const struct track_query work_query = {
	WORK_BY_SAMPLE "AND busy_ns > 0",
	WORK_BY_MINUTE "AND busy_ns > 0",
};

/* This gives several times as many rows. They are needed only to tell idle from unknown time. */
static const struct track_query work_and_idle_query = { WORK_BY_SAMPLE, WORK_BY_MINUTE,
							.sparse = true };

static const struct track_query memory_query = {
	"SELECT t_ns, dt_ns, coalesce(resident_bytes, total_bytes) AS value, client, region"
	" FROM gpu_memory WHERE" OVER_WINDOW,
	.levels = true,
	.exact = true,
};

enum {
	BY_PROCESS,
	BY_CGROUP,
	GROUPINGS
};

struct reported_client {
	struct owner *owners[GROUPINGS]; /* NULL without a cgroup */
	int64_t first_ns, last_ns;
};

/* A row of gpu_totals, for the window. */
struct client_total {
	double busy_ns, utilization, load_ns;
};

struct usage_reader {
	struct gathering *g;
	struct grouping *usages[GROUPINGS];
	struct map things; /* clients, engines, owners and uses, by a text that names each */
	struct buffer key;
	bool has_unknown_time;
};

/* Looks up the key that @format gives. A missing thing is made, zeroed, unless @size is 0. */
static PRINTF(3) void *find(struct usage_reader *reader, size_t size, const char *format, ...)
{
	struct report *report = reader->g->report;
	va_list args;
	void *thing;

	buffer_clear(&reader->key);
	va_start(args, format);
	buffer_vprintf(&reader->key, format, args);
	va_end(args);
	thing = map_get(&reader->things, buffer_span(&reader->key));
	if (thing || !size)
		return thing;
	thing = arena_alloc(&report->arena, size);
	map_put(&reader->things, span_of(report_text(report, "%s", reader->key.data)), thing);
	return thing;
}

static int compare_engines(const void *left, const void *right)
{
	const struct engine_load *a = *(struct engine_load *const *)left,
				 *b = *(struct engine_load *const *)right;

	if (fmax(a->mean, 0) != fmax(b->mean, 0))
		return fmax(a->mean, 0) > fmax(b->mean, 0) ? -1 : 1;
	return a->rank < b->rank ? -1 : 1;
}

static void read_engines(struct usage_reader *reader)
{
	struct gathering *g = reader->g;
	struct tracks tracks = tracks_read(g->report, g->db, &engine_query);

	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];
		const char *device = track->names[0], *name = track->names[1];
		struct engine_load *engine =
			find(reader, sizeof(*engine), "engine %s/%s", device, name);
		bool several = !tracks_share(tracks.items[0], tracks.items[tracks.count - 1], 1);

		*engine = (struct engine_load){
			.device = device,
			.name = name,
			.title = several ? report_text(g->report, "%s %s", device, name) : name,
			.busy = track->first,
			.hz = track->second,
			.sampled = track->sampled,
			.samples = { one_engine_query, .subject = { TEXT(device), TEXT(name) } },
			.rank = i,
		};
		*APPEND(gpu_report(g)->engines) = engine;
	}
}

static void rank_engines(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++)
		gpus->engines.items[i]->mean =
			gpus->engines.items[i]->load_ns /
			(double)series_known_ns(gpus->engines.items[i]->busy);
	if (gpus->engines.count)
		qsort(gpus->engines.items, gpus->engines.count, sizeof(*gpus->engines.items),
		      compare_engines);
	for (size_t i = 0; i < gpus->engines.count; i++)
		gpus->engines.items[i]->rank = i;
}

static struct owner *find_owner(struct usage_reader *reader, int grouping, const char *device,
				double pid, const char *name)
{
	struct owner *owner =
		find(reader, sizeof(*owner), "owner %d %.0f %s/%s", grouping, pid, device, name);
	struct grouping *usage = reader->usages[grouping];
	struct report *report = reader->g->report;

	if (!owner->clients) {
		*owner = (struct owner){ report_text(report, "%s", name),
					 report_text(report, "%s", device), pid,
					 report_series(report) };
		*APPEND(usage->owners) = owner;
	}
	owner->clients++;
	return owner;
}

static void read_clients(struct usage_reader *reader)
{
	struct gathering *g = reader->g;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT client, device, pid, coalesce(comm, '(unnamed)'), cgroup, first_ns, last_ns"
		" FROM gpu_clients WHERE recording = ?1 AND first_ns <= ?3 + ?4 AND last_ns >= ?2"
		" ORDER BY client",
		WINDOW_OF(g->report), INT(MAX(g->report->interval_ns, 0)));

	while (db_next(g->db, row)) {
		struct reported_client *client =
			find(reader, sizeof(*client), "client %s", column_text(row, 0));
		const char *device = column_text(row, 1);

		client->owners[BY_PROCESS] = find_owner(reader, BY_PROCESS, device,
							column_real(row, 2), column_text(row, 3));
		if (*column_text(row, 4))
			client->owners[BY_CGROUP] =
				find_owner(reader, BY_CGROUP, device, NAN, column_text(row, 4));
		client->first_ns = column_int(row, 5);
		client->last_ns = column_int(row, 6);
	}
}

static struct use *find_use(struct usage_reader *reader, int grouping, const struct owner *owner,
			    const struct engine_load *engine)
{
	struct use *use = find(reader, sizeof(*use), "use %p %p", (void *)owner, (void *)engine);
	struct grouping *usage = reader->usages[grouping];

	if (!use->owner) {
		*use = (struct use){ owner, engine, report_series(reader->g->report),
				     report_series(reader->g->report), .known_ns = INT64_MAX };
		*APPEND(usage->uses) = use;
	}
	return use;
}

/* A client is idle before and after its life, so only the time in between can be unknown. */
static int64_t unknown_time(const struct usage_reader *reader, const struct reported_client *client,
			    const struct engine_load *engine, const struct track *work)
{
	int64_t from_ns = client->first_ns, to_ns = client->last_ns;

	if (!reader->has_unknown_time)
		return 0;
	return MAX(series_between(engine->sampled, from_ns, to_ns).dt_ns -
			   series_between(work->known, from_ns, to_ns).dt_ns,
		   0);
}

/* The series give an owner's timeline and p95. Its sums and means come from the totals. */
static void add_work(struct usage_reader *reader, const struct reported_client *client,
		     const struct track *work)
{
	struct engine_load *engine =
		find(reader, 0, "engine %s/%s", client->owners[BY_PROCESS]->device, work->names[1]);
	const struct client_total *total =
		find(reader, 0, "total %s/%s", work->names[0], work->names[1]);
	int64_t unknown_ns, known_ns;

	for (int by = 0; by < GROUPINGS && client->owners[by]; by++)
		client->owners[by]->known |= work->known->count > 0;
	if (!engine || !total || !work->first->count)
		return;
	unknown_ns = unknown_time(reader, client, engine, work);
	known_ns = series_known_ns(engine->sampled) - unknown_ns;
	engine->load_ns += total->load_ns;
	for (int by = 0; by < GROUPINGS && client->owners[by]; by++) {
		struct use *use = find_use(reader, by, client->owners[by], engine);

		client->owners[by]->worked = true;
		series_add_all(use->busy, work->first);
		if (unknown_ns)
			series_cover_rest(use->unknown, engine->sampled, work->known,
					  client->first_ns, client->last_ns);
		use->busy_ns += total->busy_ns;
		use->utilization += total->utilization;
		use->known_ns = MIN(use->known_ns, known_ns);
	}
}

/* Also notes which clients' idleness is known without reading it, and if any time is unknown. */
static void read_totals(struct usage_reader *reader)
{
	struct gathering *g = reader->g;
	sqlite3_stmt *row = gpu_totals_select(g->db, &g->report->window);

	while (db_next(g->db, row)) {
		struct reported_client *client = find(reader, 0, "client %s", column_text(row, 0));
		bool known = column_int(row, 2) != UNKNOWN && column_real(row, 4) > 0.999999;
		struct client_total *total;

		if (!client)
			continue;
		total = find(reader, sizeof(*total), "total %s/%s", column_text(row, 0),
			     column_text(row, 1));
		*total = (struct client_total){ column_real(row, 2), column_real(row, 3),
						fmax(column_real(row, 5), 0) };
		reader->has_unknown_time |= !known;
		for (int by = 0; by < GROUPINGS && client->owners[by]; by++)
			client->owners[by]->known |= known;
	}
}

/* gpu_usage has a row for each engine of each client in each sample, and each costs time. */
static bool is_crowded(struct gathering *g)
{
	const struct report *report = g->report;
	double lives_ns = db_real(g->db,
				  "SELECT total(max(min(last_ns, ?3) - max(first_ns, ?2), 0))"
				  " FROM gpu_totals JOIN gpu_clients USING (recording, client)"
				  " WHERE recording = ?1",
				  WINDOW_OF(report));

	return report->window.to_ns - report->window.from_ns > 2 * NS_PER_MINUTE &&
	       lives_ns / report->duration_ns * report->samples > USAGE_ROWS_MOST;
}

static void read_work(struct usage_reader *reader)
{
	struct track_query query = reader->has_unknown_time ? work_and_idle_query : work_query;
	struct tracks tracks;

	query.coarse = gpu_report(reader->g)->crowded = is_crowded(reader->g);
	tracks = tracks_read(reader->g->report, reader->g->db, &query);

	for (size_t i = 0; i < tracks.count; i++) {
		const struct reported_client *client =
			find(reader, 0, "client %s", tracks.items[i]->names[0]);

		if (client)
			add_work(reader, client, tracks.items[i]);
		series_free(tracks.items[i]->first);
	}
}

static void read_memory(struct usage_reader *reader)
{
	struct tracks tracks = tracks_read(reader->g->report, reader->g->db, &memory_query);

	for (size_t i = 0; i < tracks.count; i++) {
		const struct reported_client *client =
			find(reader, 0, "client %s", tracks.items[i]->names[0]);
		struct series *bytes = tracks.items[i]->first;
		struct point *last = bytes->count ? &bytes->items[bytes->count - 1] : NULL;

		if (!client || !last)
			continue;
		/* A level that the last reading left alone adds to those that it changed. */
		if (last->t_ns + last->dt_ns == client->last_ns)
			last->dt_ns++;
		for (int by = 0; by < GROUPINGS && client->owners[by]; by++)
			series_add_all(client->owners[by]->memory, bytes);
		series_free(bytes);
	}
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = *(struct use *const *)left, *b = *(struct use *const *)right;
	const double keys[][2] = {
		{ b->utilization, a->utilization },
		{ b->owner->peak_memory, a->owner->peak_memory },
		{ a->owner->pid, b->owner->pid },
		{ a->engine ? a->engine->rank : 0, b->engine ? b->engine->rank : 0 },
	};
	int order = strcmp(a->owner->name, b->owner->name);

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (fmax(keys[i][0], 0) != fmax(keys[i][1], 0))
			return fmax(keys[i][0], 0) < fmax(keys[i][1], 0) ? -1 : 1;
	return order ? order : strcmp(a->owner->device, b->owner->device);
}

static void finish_grouping(struct usage_reader *reader, int grouping)
{
	struct grouping *usage = reader->usages[grouping];

	for (size_t i = 0; i < usage->owners.count; i++) {
		struct owner *owner = usage->owners.items[i];
		struct use *use = owner->worked ? NULL : find_use(reader, grouping, owner, NULL);

		series_stack(owner->memory);
		owner->memory->transient = true;
		owner->peak_memory = series_peak(owner->memory);
		owner->memory_area = series_area(owner->memory);
		if (use)
			use->busy_ns = use->utilization = owner->known ? 0 : NAN;
	}
	for (size_t i = 0; i < usage->uses.count; i++) {
		series_stack(usage->uses.items[i]->busy);
		series_stack(usage->uses.items[i]->unknown);
	}
	if (usage->uses.count)
		qsort(usage->uses.items, usage->uses.count, sizeof(*usage->uses.items),
		      compare_uses);
}

void gpu_gather_usage(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	struct usage_reader reader = { g, { &gpus->processes, &gpus->cgroups } };

	read_engines(&reader);
	read_clients(&reader);
	read_totals(&reader);
	read_work(&reader);
	rank_engines(g);
	read_memory(&reader);
	for (int by = 0; by < GROUPINGS; by++)
		finish_grouping(&reader, by);
	map_free(&reader.things, NULL);
	buffer_free(&reader.key);
}
