/* pcap-an export --perfetto: the views as the tracks of a Perfetto trace. */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/export/formats.h"
#include "analyze/export/perfetto.h"
#include "analyze/export/trace_query.h"
#include "analyze/input/database.h"
#include "analyze/input/window.h"
#include "analyze/module.h"
#include "analyze/report/stored_findings.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* The columns of a struct trace_query. */
enum {
	AT_T,
	AT_DT,
	AT_VALUE,
	AT_UNIT,
	AT_NAME,
	AT_PID,
	AT_COMM
};

struct exported_track {
	uint64_t id;
	int64_t end_ns; /* of its last row */
	double value;
	bool started;
	char name[];
};

struct export
{
	struct db *db;
	struct window window;
	int64_t start_ns;
	struct trace trace;
	struct map processes;
	struct buffer key;
};

/* Finds the track whose key is in @export, or makes one whose id is 0. */
static struct exported_track *find_track(struct export *export, struct map *tracks)
{
	struct span key = buffer_span(&export->key);
	struct exported_track *track = map_get(tracks, key);

	if (!track) {
		track = allocate(sizeof(*track) + key.size);
		memcpy(track->name, key.data, key.size);
		map_put(tracks, (struct span){ track->name, key.size }, track);
	}
	return track;
}

static uint64_t process_of(struct export *export, sqlite3_stmt *row, int64_t ns)
{
	int64_t pid = sqlite3_column_count(row) > AT_PID ? column_int(row, AT_PID) : 0;
	struct exported_track *process;

	if (pid <= 0)
		return 0;
	buffer_clear(&export->key);
	buffer_printf(&export->key, "%" PRId64 " %s", pid, column_text(row, AT_COMM));
	process = find_track(export, &export->processes);
	if (!process->id)
		process->id = trace_process(&export->trace, ns, pid, column_text(row, AT_COMM));
	return process->id;
}

/* Perfetto draws a counter at its last value, so only changes are written. NaN is unknown. */
static void set_value(struct export *export, struct exported_track *track, int64_t ns, double value)
{
	if (track->started && (value == track->value || (isnan(value) && isnan(track->value))))
		return;
	trace_value(&export->trace, track->id, ns, value);
	track->value = value;
	track->started = true;
}

static void export_row(struct export *export, const struct trace_query *query, struct map *tracks,
		       sqlite3_stmt *row)
{
	int64_t from_ns = column_int(row, AT_T), to_ns = from_ns + column_int(row, AT_DT);
	const char *name = column_text(row, AT_NAME);
	struct exported_track *track;

	from_ns = export->start_ns + MAX(from_ns, export->window.from_ns);
	to_ns = export->start_ns + (query->levels ? MIN(to_ns, export->window.to_ns) : to_ns);
	buffer_clear(&export->key);
	buffer_add(&export->key, name, strlen(name));
	track = find_track(export, tracks);
	if (!track->id)
		track->id = trace_counter(&export->trace, process_of(export, row, from_ns), name,
					  column_text(row, AT_UNIT));
	else if (from_ns > track->end_ns)
		set_value(export, track, track->end_ns, query->sparse ? 0 : NAN);
	set_value(export, track, from_ns, column_real(row, AT_VALUE));
	track->end_ns = to_ns;
}

static void export_counters(struct export *export, const struct trace_query *query)
{
	const struct window *window = &export->window;
	sqlite3_stmt *row = db_query(export->db, query->sql, INT(window->recording),
				     INT(window->from_ns), INT(window->to_ns));
	struct map tracks = { 0 };
	struct exported_track *track;
	size_t cursor = 0;

	while (db_next(export->db, row))
		export_row(export, query, &tracks, row);
	while ((track = map_next(&tracks, &cursor)))
		trace_value(&export->trace, track->id, track->end_ns, 0);
	map_free(&tracks, free);
}

/*
 * @query selects t_ns, dt_ns, a name and a detail. A slice that overlaps the one before would be
 * drawn inside it, with the wrong end, so it takes the first track that is free.
 */
static void export_slices(struct export *export, const char *title, const char *query)
{
	const struct window *window = &export->window;
	sqlite3_stmt *row = db_query(export->db, query, INT(window->recording),
				     INT(window->from_ns), INT(window->to_ns));
	struct {
		uint64_t id;
		int64_t end_ns;
	} lanes[16] = { 0 };

	while (db_next(export->db, row)) {
		int64_t from_ns = MAX(column_int(row, 0), window->from_ns);
		int64_t to_ns = MIN(column_int(row, 0) + column_int(row, 1), window->to_ns);
		size_t i = 0;

		/* An event can come after the run's last sample, and is then an instant. */
		to_ns = MAX(to_ns, from_ns);
		while (i + 1 < COUNT_OF(lanes) && lanes[i].end_ns > from_ns)
			i++;
		/* The last lane takes all that is left, as instants. */
		lanes[i].end_ns = i + 1 < COUNT_OF(lanes) ? to_ns : from_ns;
		if (!lanes[i].id)
			lanes[i].id = trace_track(&export->trace, title);
		trace_slice(&export->trace, lanes[i].id, export->start_ns + from_ns,
			    lanes[i].end_ns - from_ns, column_text(row, 2),
			    *column_text(row, 3) ? column_text(row, 3) : NULL);
	}
}

/*
 * Tells Perfetto how the clocks relate, once, at the start of the trace. It cannot convert a time
 * before that, and it would refuse a later entry in which a clock has stepped back.
 */
static void export_clocks(struct export *export)
{
	sqlite3_stmt *row =
		db_query(export->db,
			 "SELECT monotonic_ns + ?2 - t_ns, unix_ns + ?2 - t_ns FROM clock"
			 " WHERE recording = ?1 AND t_ns <= ?2 ORDER BY t_ns DESC LIMIT 1",
			 INT(export->window.recording), INT(export->window.from_ns));

	while (db_next(export->db, row))
		trace_clocks(&export->trace, export->start_ns + export->window.from_ns,
			     column_int(row, 0), column_int(row, 1));
}

static int write_trace(struct db *db, const struct window *window, FILE *file)
{
	struct module_rows queries = MODULE_ROWS(trace_queries);
	struct export export = { db, *window, .trace = { file } };
	sqlite3_stmt *row = db_query(db, "SELECT start_ns, run FROM recordings WHERE recording = ?",
				     INT(window->recording));

	while (db_next(db, row)) {
		export.start_ns = MAX(column_int(row, 0), 0);
		export.trace.seed = hash_bytes(span_of(column_text(row, 1)), window->from_ns);
	}
	export_clocks(&export);
	stored_findings_update(db);
	for (size_t i = 0; i < queries.count; i++) {
		const struct trace_query *query = queries.items[i].row;

		progress("exporting", (double)i / queries.count);
		if (query->slices)
			export_slices(&export, query->slices, query->sql);
		else
			export_counters(&export, query);
	}
	free(queries.items);
	progress_end();
	map_free(&export.processes, free);
	buffer_free(&export.key);
	trace_free(&export.trace);
	return db->failed ? -EIO : 0;
}

static int export_run(struct db *db, const struct window *window, const struct arguments *arguments)
{
	struct output output;
	int r;

	if (output_open(&output, arguments->perfetto, TRACE_SIGNATURE, arguments) < 0)
		return -EINVAL;
	r = write_trace(db, window, output.file);
	return output_close(&output, r >= 0) < 0 ? -EIO : r;
}

int export_perfetto(const struct arguments *arguments)
{
	struct windows windows = { 0 };
	struct db db = { 0 };
	int status;

	if (!strcmp(arguments->perfetto, "-") && isatty(STDOUT_FILENO))
		return fail(STATUS_UNUSABLE, "a trace is binary; give --perfetto a file or a pipe");
	status = database_select(&db, arguments, ONE_RUN, &windows);
	if (status != STATUS_UNUSABLE && export_run(&db, windows.items, arguments) < 0)
		status = STATUS_UNUSABLE;
	free(windows.items);
	db_close(&db);
	return status;
}
