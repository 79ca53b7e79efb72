#include "analyze/sources/gpu/report/processes/history.h"

#include <math.h>
#include <stdlib.h>

#define LIFE_LEAST_NS (10 * NS_PER_S)
/* A step is a second long, unless the life would have more steps than this. A day's are 11 s. */
#define STEPS_MOST 8192

static const char history_sql[] = {
#include "analyze/sources/gpu/report/processes/history.sql.inc"
};

/* The range of clients lets SQLite skip those of other processes. */
static const char samples_sql[] =
	"SELECT t_ns, dt_ns, utilization, engine FROM gpu_usage WHERE" IN_WINDOW
	"AND client BETWEEN ?4 AND ?5 AND pid IS ?6 AND comm IS ?7 AND device IS ?8 ORDER BY t_ns";

enum row_kind {
	ROW_PROCESS,
	ROW_MEMORY,
	ROW_WORK
};

/* The first four columns are those of every row. */
enum history_column {
	AT_PROCESS,
	AT_KIND,
	AT_T,
	AT_DT,

	AT_STEP = AT_DT + 1,
	AT_LAST_CLIENT,
	AT_PID,
	AT_COMM,
	AT_DEVICE,
	AT_DRIVER,

	AT_FIRST_STEP = AT_DT + 1,
	AT_END_STEP,
	AT_TOTAL,
	AT_RESIDENT,
	AT_SHARED,
	AT_ACTIVE,
	AT_PURGEABLE,
	AT_REGION,

	AT_UTILIZATION = AT_DT + 1,
	AT_PEAK,
	AT_BUSY,
};

static char *copy_column(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL
		       ? NULL
		       : copy_text(span_of(column_text(row, column)));
}

static struct process_history start_history(struct gathering *g, sqlite3_stmt *row)
{
	int64_t from_ns = column_int(row, AT_T), to_ns = from_ns + column_int(row, AT_DT);

	return (struct process_history){
		.g = g,
		.comm = copy_column(row, AT_COMM),
		.device = copy_text(span_of(column_text(row, AT_DEVICE))),
		.driver = copy_text(span_of(column_text(row, AT_DRIVER))),
		.pid = column_int(row, AT_PID),
		.first_client = column_int(row, AT_PROCESS),
		.last_client = column_int(row, AT_LAST_CLIENT),
		.from_ns = from_ns,
		.to_ns = to_ns,
		.began = from_ns > g->report->window.from_ns,
		.ended = to_ns < g->report->window.to_ns,
		.step_ns = column_int(row, AT_STEP),
	};
}

/* Rows come in order of their starts, so the last stretch is complete once one starts after it. */
static void add_pending(struct series *pending, int64_t t_ns, int64_t end_ns)
{
	struct point *last = pending->count ? &pending->items[pending->count - 1] : NULL;

	if (last && t_ns <= last->t_ns + last->dt_ns) {
		last->dt_ns = MAX(last->dt_ns, end_ns - last->t_ns);
		last->weight = (double)last->dt_ns;
		return;
	}
	if (last && last->dt_ns < STALL_LEAST_NS)
		pending->count--;
	series_add(pending, (struct point){ t_ns, end_ns - t_ns });
}

/* amdgpu has vram, xe has vram0 and so on, and i915 has local0. */
static bool is_video_memory(const char *region)
{
	return !strncmp(region, "vram", 4) || !strncmp(region, "local", 5);
}

static void add_memory(struct process_history *history, sqlite3_stmt *row)
{
	int64_t t_ns = MAX(column_int(row, AT_T), history->from_ns);
	int64_t end_ns = MIN(column_int(row, AT_T) + column_int(row, AT_DT), history->to_ns);
	int64_t end_step = MIN(column_int(row, AT_END_STEP),
			       (history->to_ns - history->from_ns - 1) / history->step_ns + 1);
	int64_t active = column_int(row, AT_ACTIVE);
	double resident = column_real(row, AT_RESIDENT), video = 0, system = 0;
	double held = isnan(resident) ? fmax(column_real(row, AT_TOTAL), 0) : resident;

	held = fmax(held - fmax(column_real(row, AT_PURGEABLE), 0), 0);
	if (resident > 0)
		*(is_video_memory(column_text(row, AT_REGION)) ? &video : &system) = resident;
	if (active > 0)
		add_pending(&history->pending, t_ns, end_ns);
	if (active > 0 && active > column_int(row, AT_SHARED))
		add_pending(&history->pending_unshared, t_ns, end_ns);
	while ((int64_t)history->memory.count < end_step)
		*APPEND(history->memory) = (struct memory_step){ 0 };
	if (!history->memory.items)
		return;
	for (int64_t i = MAX(column_int(row, AT_FIRST_STEP), 0); i < end_step; i++) {
		struct memory_step *step = &history->memory.items[i];

		step->held += held;
		step->video += video;
		step->system += system;
		step->is_active |= active > 0;
		step->is_known = true;
	}
}

static void fill_gaps(struct process_history *history)
{
	for (size_t i = 1; i < history->memory.count; i++)
		if (!history->memory.items[i].is_known)
			history->memory.items[i] = history->memory.items[i - 1];
}

/* Adds one engine's @point to @series, which keeps the busiest of those that share a time. */
static void add_busiest(struct series *series, struct point point, bool joins_last)
{
	struct point *last = joins_last ? &series->items[series->count - 1] : NULL;
	double busy_ns;

	if (!last) {
		series_add(series, point);
		return;
	}
	busy_ns = fmax(last->value * (double)last->dt_ns, point.value * (double)point.dt_ns);
	last->dt_ns = MAX(last->dt_ns, point.t_ns + point.dt_ns - last->t_ns);
	last->weight = (double)last->dt_ns;
	last->value = busy_ns / last->weight;
	last->peak = fmax(last->peak, fmax(point.peak, point.value));
}

static void add_minute(struct process_history *history, sqlite3_stmt *row)
{
	struct point point = { column_int(row, AT_T), column_int(row, AT_DT),
			       column_real(row, AT_UTILIZATION), column_real(row, AT_PEAK) };
	struct series *minutes = &history->minutes;

	add_busiest(minutes, point,
		    minutes->count && minutes->items[minutes->count - 1].t_ns / NS_PER_MINUTE ==
					      point.t_ns / NS_PER_MINUTE);
	if (point.value > 0) {
		double capacity = column_real(row, AT_BUSY) / (point.value * (double)point.dt_ns);

		history->longest_job_ns =
			fmax(history->longest_job_ns,
			     point.peak * capacity * (double)history_interval_ns(history));
	}
}

static void history_free(struct process_history *history)
{
	free(history->comm);
	free(history->device);
	free(history->driver);
	free(history->memory.items);
	series_free(&history->pending);
	series_free(&history->pending_unshared);
	series_free(&history->minutes);
}

void histories_read(struct gathering *g, void (*judge)(const struct process_history *history))
{
	sqlite3_stmt *row = db_query(g->db, history_sql, WINDOW_OF(g->report), INT(LIFE_LEAST_NS),
				     INT(STEPS_MOST));
	bool more = db_next(g->db, row);

	while (more) {
		struct process_history history = start_history(g, row);

		while ((more = db_next(g->db, row)) && column_int(row, AT_KIND) != ROW_PROCESS) {
			if (column_int(row, AT_KIND) == ROW_MEMORY)
				add_memory(&history, row);
			else
				add_minute(&history, row);
		}
		fill_gaps(&history);
		judge(&history);
		history_free(&history);
	}
}

/* These are the names of amdgpu, i915 and xe. */
static bool is_copy_engine(const char *engine)
{
	return !strcmp(engine, "dma") || !strcmp(engine, "copy") || !strcmp(engine, "bcs");
}

static void read_samples(const struct process_history *history, int64_t from_ns, int64_t to_ns,
			 bool with_copying, struct series *samples)
{
	struct db *db = history->g->db;
	sqlite3_stmt *row =
		db_query(db, samples_sql, INT(history->g->report->window.recording),
			 INT(MAX(from_ns, history->from_ns)), INT(MIN(to_ns, history->to_ns)),
			 INT(history->first_client), INT(history->last_client), INT(history->pid),
			 TEXT(history->comm), TEXT(history->device));

	while (db_next(db, row)) {
		struct point point = { column_int(row, 0), column_int(row, 1),
				       column_real(row, 2) };

		if (!with_copying && is_copy_engine(column_text(row, 3)))
			continue;
		add_busiest(samples, point,
			    samples->count &&
				    samples->items[samples->count - 1].t_ns == point.t_ns);
	}
}

void history_read_samples(const struct process_history *history, int64_t from_ns, int64_t to_ns,
			  struct series *samples)
{
	read_samples(history, from_ns, to_ns, true, samples);
}

void history_read_computing(const struct process_history *history, int64_t from_ns, int64_t to_ns,
			    struct series *samples)
{
	read_samples(history, from_ns, to_ns, false, samples);
}
