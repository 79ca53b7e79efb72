/* Adds up the GPU clients' work and memory by engine, by process, by cgroup and by name. */
#include "analyze/sources/gpu/report/report.h"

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
	" FROM gpu_memory WHERE" OVER_WINDOW "ORDER BY client, region, t_ns DESC";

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
	struct map things; /* clients, engines, owners and uses, by a text that names each */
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
		*APPEND(reader->clients) = client;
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
		const struct reported_client *client =
			reader->clients.count ? find(reader, 0, "client %s", column_text(row, 0))
					      : NULL;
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
			find(reader, 0, "client %s", tracks.items[i]->names[0]);

		if (client)
			add_work(reader, client, tracks.items[i]);
		series_free(tracks.items[i]->first);
	}
	report_free(&scratch);
}

/* Most regions stay empty. Such a level says only that the time is known, and once is enough. */
static void add_level(struct series *memory, struct point level)
{
	const struct point *last = memory->count ? &memory->items[memory->count - 1] : NULL;

	if (level.value != 0 || !last || last->t_ns != level.t_ns || last->dt_ns != level.dt_ns)
		series_add(memory, level);
}

/* The rows of one client and region come together, the latest first. */
static void read_memory(struct usage_reader *reader)
{
	const struct report *report = reader->g->report;
	const struct window *window = &report->window;
	int64_t to_ns = window->to_ns + (window->to_ns == report->first_ns + report->duration_ns);
	sqlite3_stmt *row = db_query(reader->g->db, memory_query, INT(window->recording),
				     INT(window->from_ns), INT(to_ns));
	const struct reported_client *client = NULL;
	struct buffer region = { 0 };
	int64_t number = UNKNOWN;

	while (db_next(reader->g->db, row)) {
		bool is_latest = column_int(row, 0) != number ||
				 strcmp(column_text(row, 4), buffer_text(&region));
		int64_t t_ns = column_int(row, 1);
		int64_t end_ns = MIN(t_ns + MAX(column_int(row, 2), 1), to_ns);

		if (is_latest) {
			number = column_int(row, 0);
			buffer_set(&region, span_of(column_text(row, 4)));
			client = find(reader, 0, "client %s", column_text(row, 0));
		}
		if (!client)
			continue;
		/* A level that the last reading left alone adds to those that it changed. */
		end_ns += is_latest && end_ns == client->last_ns;
		t_ns = MAX(t_ns, window->from_ns);
		each_grouping(client)
			add_level(client->owners[by]->memory,
				  (struct point){ t_ns, end_ns - t_ns, column_real(row, 3) });
	}
	buffer_free(&region);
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
	buffer_free(&reader.key);
	free(reader.clients.items);
}
