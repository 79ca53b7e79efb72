/* Adds up the GPU clients' work and memory by engine, by process, by cgroup and by name. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/sources/gpu/level_sum.h"
#include "analyze/sources/gpu/totals_between.h"

#include <math.h>
#include <stdlib.h>

#define USAGE_ROWS_MOST 2e6
/* People are shown this many processes of one name, or more, as one. */
#define NAMESAKES_LEAST 3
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
	"SELECT t_ns, dt_ns, utilization AS value, client, engine FROM gpu_work WHERE" IN_WINDOW,
	WORK_BY_MINUTE "AND busy_ns > 0",
};

/* Idle rows are many more. They are needed only to tell idle from unknown time. */
#define OF_USED_ENGINES                                                    \
	"AND (+client, +engine) IN (SELECT client, engine FROM gpu_totals" \
	" WHERE recording = ?1 AND busy_ns > 0)"
static const struct track_query work_and_idle_query = {
	WORK_BY_SAMPLE OF_USED_ENGINES,
	WORK_BY_MINUTE OF_USED_ENGINES,
	.sparse = true,
};

/* A level that the run's last sample found has no length, but may well be the peak. */
static const char memory_query[] =
	"SELECT client, t_ns, dt_ns, coalesce(resident_bytes, total_bytes), region"
	" FROM gpu_memory WHERE" OVER_WINDOW;

enum {
	BY_PROCESS,
	BY_CGROUP,
	BY_NAME,
	GROUPINGS
};

/* Loops, with the variable `by`, over the groupings in which @client has an owner. */
#define each_grouping(client)                  \
	for (int by = 0; by < GROUPINGS; by++) \
		if ((client)->owners[by])

struct reported_client {
	int64_t number;
	struct owner *owners[GROUPINGS]; /* NULL without a cgroup, and for a rare name */
	int64_t first_ns, last_ns;
};

/* A row of gpu_totals, for the window. */
struct client_total {
	double busy_ns, utilization;
};

struct usage_reader {
	struct gathering *g;
	struct grouping *usages[GROUPINGS];
	struct map by_number; /* the clients */
	struct map things;    /* engines, owners and uses, by a text that names each */
	struct buffer key;
	ARRAY(struct reported_client *) clients;
	bool has_unknown_time;
};

/* Looks up the key that @format gives. A missing thing is made, zeroed, unless @size is 0. */
static PRINTF(3) void *find(struct usage_reader *reader, size_t size, const char *format, ...)
{
	va_list args;
	void *thing;

	buffer_clear(&reader->key);
	va_start(args, format);
	buffer_vprintf(&reader->key, format, args);
	va_end(args);
	thing = map_get(&reader->things, buffer_span(&reader->key));
	if (thing || !size)
		return thing;
	thing = arena_alloc(&reader->g->report->arena, size + reader->key.size);
	memcpy((char *)thing + size, reader->key.data, reader->key.size);
	map_put(&reader->things, (struct span){ (char *)thing + size, reader->key.size }, thing);
	return thing;
}

static struct reported_client *find_client(const struct usage_reader *reader, int64_t number)
{
	return map_get(&reader->by_number, MAP_KEY(number));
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
		"SELECT client, device, pid, coalesce(comm, '" UNNAMED_PROCESS "'), cgroup,"
		" first_ns, last_ns"
		" FROM gpu_clients WHERE recording = ?1 AND first_ns <= ?3 + ?4 AND last_ns >= ?2"
		" ORDER BY client",
		WINDOW_OF(g->report), INT(MAX(g->report->interval_ns, 0)));

	while (db_next(g->db, row)) {
		struct reported_client *client = arena_alloc(&g->report->arena, sizeof(*client));
		const char *device = column_text(row, 1);

		client->owners[BY_PROCESS] = find_owner(reader, BY_PROCESS, device,
							column_real(row, 2), column_text(row, 3));
		if (*column_text(row, 4))
			client->owners[BY_CGROUP] =
				find_owner(reader, BY_CGROUP, device, NAN, column_text(row, 4));
		client->number = column_int(row, 0);
		client->first_ns = column_int(row, 5);
		client->last_ns = column_int(row, 6);
		*APPEND(reader->clients) = client;
		map_put(&reader->by_number, MAP_KEY(client->number), client);
	}
}

static size_t *count_of_name(struct usage_reader *reader, const struct owner *process)
{
	return find(reader, sizeof(size_t), "count %s/%s", process->device, process->name);
}

static void join_namesakes(struct usage_reader *reader)
{
	const struct grouping *processes = reader->usages[BY_PROCESS];

	for (size_t i = 0; i < processes->owners.count; i++)
		++*count_of_name(reader, processes->owners.items[i]);
	for (size_t i = 0; i < reader->clients.count; i++) {
		struct owner **owners = reader->clients.items[i]->owners;
		struct owner *process = owners[BY_PROCESS];
		size_t count = *count_of_name(reader, process);

		if (count < NAMESAKES_LEAST)
			continue;
		owners[BY_NAME] = find_owner(reader, BY_NAME, process->device, NAN, process->name);
		owners[BY_NAME]->namesakes = process->namesakes = count;
		owners[BY_NAME]->is_name = true;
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

	if (!engine || !total || !work->first->count)
		return;
	unknown_ns = unknown_time(reader, client, engine, work);
	known_ns = series_known_ns(engine->sampled) - unknown_ns;
	each_grouping(client) {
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

static void add_total(struct usage_reader *reader, const struct reported_client *client,
		      sqlite3_stmt *row)
{
	double busy_ns = column_real(row, 2);
	struct client_total *total;

	reader->has_unknown_time |= isnan(busy_ns) || !(column_real(row, 4) > 0.999999);
	each_grouping(client)
		client->owners[by]->known |= !isnan(busy_ns);
	if (!(busy_ns > 0))
		return;
	total = find(reader, sizeof(*total), "total %s/%s", column_text(row, 0),
		     column_text(row, 1));
	*total = (struct client_total){ busy_ns, column_real(row, 3) };
}

/* Gives the engines their load, and the clients that were read their totals. */
static void read_totals(struct usage_reader *reader)
{
	struct gathering *g = reader->g;
	sqlite3_stmt *row = gpu_totals_select(g->db, &g->report->window);

	while (db_next(g->db, row)) {
		const struct reported_client *client = find_client(reader, column_int(row, 0));
		struct engine_load *engine =
			column_real(row, 2) > 0 ? find(reader, 0, "engine %s/%s",
						       column_text(row, 6), column_text(row, 1))
						: NULL;

		if (engine)
			engine->load_ns += fmax(column_real(row, 5), 0);
		if (client)
			add_total(reader, client, row);
	}
}

/* gpu_usage has a row for each engine of each client in each sample, and each costs time. */
static bool is_crowded(struct gathering *g)
{
	const struct report *report = g->report;
	double lives_ns;

	if (report->window.to_ns - report->window.from_ns <= 2 * NS_PER_MINUTE)
		return false;
	lives_ns = db_real(g->db,
			   "SELECT total(max(min(last_ns, ?3) - max(first_ns, ?2), 0))"
			   " FROM gpu_totals JOIN gpu_clients USING (recording, client)"
			   " WHERE recording = ?1",
			   WINDOW_OF(report));
	return lives_ns / report->duration_ns * report->samples > USAGE_ROWS_MOST;
}

static void read_work(struct usage_reader *reader)
{
	struct track_query query = reader->has_unknown_time ? work_and_idle_query : work_query;
	const struct report *report = reader->g->report;
	/* The tracks are many, and are not needed for long. This holds them instead of the report.
	 */
	struct report scratch = { .window = report->window, .by_minute = report->by_minute };
	struct tracks tracks;

	query.coarse = gpu_report(reader->g)->crowded;
	tracks = tracks_read(&scratch, reader->g->db, &query);
	for (size_t i = 0; i < tracks.count; i++) {
		const struct reported_client *client =
			find_client(reader, strtoll(tracks.items[i]->names[0], NULL, 10));

		if (client)
			add_work(reader, client, tracks.items[i]);
		series_free(tracks.items[i]->first);
	}
	report_free(&scratch);
}

/* Most regions stay empty. Such a level says only that the time is known, and once is enough. */
static void add_level(const struct reported_client *client, struct point level)
{
	each_grouping(client) {
		struct series *memory = client->owners[by]->memory;
		const struct point *last = memory->count ? &memory->items[memory->count - 1] : NULL;

		if (level.value != 0 || !last || last->t_ns != level.t_ns ||
		    last->dt_ns != level.dt_ns)
			series_add(memory, level);
	}
}

/* A level that ends at its client's last reading. That reading may have replaced it. */
struct last_level {
	const struct reported_client *client;
	const bool *is_replaced;
	struct point level;
};

static bool *is_replaced(struct usage_reader *reader, sqlite3_stmt *row)
{
	return find(reader, sizeof(bool), "replaced %s/%s", column_text(row, 0),
		    column_text(row, 4));
}

static void read_memory(struct usage_reader *reader)
{
	const struct report *report = reader->g->report;
	const struct window *window = &report->window;
	int64_t to_ns = window->to_ns + (window->to_ns == report->first_ns + report->duration_ns);
	sqlite3_stmt *row = db_query(reader->g->db, memory_query, INT(window->recording),
				     INT(window->from_ns), INT(to_ns));
	ARRAY(struct last_level) last_levels = { 0 };

	while (db_next(reader->g->db, row)) {
		const struct reported_client *client = find_client(reader, column_int(row, 0));
		int64_t start_ns = column_int(row, 1), t_ns = MAX(start_ns, window->from_ns);
		int64_t end_ns = MIN(start_ns + MAX(column_int(row, 2), 1), to_ns);
		struct point level = { t_ns, end_ns - t_ns, column_real(row, 3) };

		if (!client)
			continue;
		if (start_ns >= client->last_ns)
			*is_replaced(reader, row) = true;
		if (end_ns == client->last_ns)
			*APPEND(last_levels) =
				(struct last_level){ client, is_replaced(reader, row), level };
		else
			add_level(client, level);
	}
	/* A level that the last reading left alone adds to those that it changed. */
	for (size_t i = 0; i < last_levels.count; i++) {
		struct last_level *last = &last_levels.items[i];

		last->level.dt_ns += !*last->is_replaced;
		add_level(last->client, last->level);
	}
	free(last_levels.items);
}

static int compare_ends(const void *left, const void *right)
{
	const struct point *a = left, *b = right;
	int64_t a_ns = a->t_ns + a->dt_ns, b_ns = b->t_ns + b->dt_ns;

	return (a_ns > b_ns) - (a_ns < b_ns);
}

/* Levels are stored in order of their ends, so that few series need sorting. */
static void sort_by_end(struct series *series)
{
	for (size_t i = 1; i < series->count; i++) {
		if (compare_ends(&series->items[i - 1], &series->items[i]) > 0) {
			qsort(series->items, series->count, sizeof(*series->items), compare_ends);
			return;
		}
	}
}

static void add_sum(void *series, struct level sum)
{
	series_add(series, (struct point){ sum.from_ns, sum.to_ns - sum.from_ns, sum.value });
}

/* Does what series_stack() does, but a day's levels take it far longer. */
static void stack_memory(struct series *memory)
{
	struct series backwards = { 0 };
	struct level_sum sum = { add_sum, &backwards };

	sort_by_end(memory);
	while (memory->count) {
		struct point level = memory->items[--memory->count];

		level_sum_add(&sum,
			      (struct level){ level.t_ns, level.t_ns + level.dt_ns, level.value });
	}
	level_sum_finish(&sum);
	while (backwards.count)
		*APPEND(*memory) = backwards.items[--backwards.count];
	series_free(&backwards);
}

int gpu_compare_uses(const void *left, const void *right)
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

		stack_memory(owner->memory);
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
		      gpu_compare_uses);
}

void gpu_gather_usage(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	struct usage_reader reader = { g, { &gpus->processes, &gpus->cgroups, &gpus->names } };

	gpus->crowded = is_crowded(g);
	read_engines(&reader);
	/* Only tables and timelines need the owners, which may be very many. */
	if (g->purpose != GATHER_FINDINGS)
		read_clients(&reader);
	join_namesakes(&reader);
	read_totals(&reader);
	rank_engines(g);
	if (reader.clients.count) {
		read_work(&reader);
		read_memory(&reader);
	}
	for (int by = 0; by < GROUPINGS; by++)
		finish_grouping(&reader, by);
	map_free(&reader.things, NULL);
	map_free(&reader.by_number, NULL);
	buffer_free(&reader.key);
	free(reader.clients.items);
}
