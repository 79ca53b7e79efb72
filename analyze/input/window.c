#include "analyze/input/window.h"

#include "analyze/base/message.h"
#include "analyze/base/wall_time.h"
#include "analyze/input/database.h"
#include "analyze/replay/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define LEAST_ID_DIGITS 6
#define MAX_LISTED_RUNS 8

/* A run's first and last time. @db holds its rows of `clock`, or is NULL if they are not needed. */
struct run_extent {
	struct db *db;
	int64_t recording, first_ns, last_ns;
};

static sqlite3_stmt *query_clock(const struct run_extent *extent)
{
	if (!extent->db)
		return NULL;
	return db_query(
		extent->db,
		"SELECT t_ns, dt_ns, unix_ns, utc_offset_s FROM clock WHERE recording = ? ORDER BY 1",
		INT(extent->recording));
}

struct wall_span {
	char text[2 * sizeof(struct label) + 4]; /* empty without a clock */
};

static struct wall_span wall_span_of(const struct run_extent *extent)
{
	sqlite3_stmt *clock = query_clock(extent);
	struct label first = { "" }, last = { "" };
	struct wall_span span = { "" };

	while (db_next(extent->db, clock)) {
		if (!first.text[0])
			first = wall_time_label(column_int(clock, 2), column_int(clock, 3));
		last = wall_time_label(column_int(clock, 2) + column_int(clock, 1),
				       column_int(clock, 3));
	}
	if (first.text[0])
		snprintf(span.text, sizeof(span.text), "%s to %s", first.text, last.text);
	return span;
}

static int refuse_time(const struct run_extent *extent, const char *option, const char *text,
		       const char *complaint)
{
	struct wall_span wall = wall_span_of(extent);

	return fail(-EINVAL, "%s %s %s; the recording runs from %s to %s%s%s", option, text,
		    complaint, units_exact_time(extent->first_ns).text,
		    units_exact_time(extent->last_ns).text, wall.text[0] ? ", or " : "", wall.text);
}

/* A row of the view `clock`: a stretch of the run in which the wall clock did not jump. */
struct clock_row {
	int64_t t_ns, dt_ns, unix_ns, utc_offset_s;
};

/*
 * Looks for the moments within one row at which the wall clock showed @time. @found counts those of
 * earlier rows, and the new total is returned. The very first moment is stored in @t_ns.
 */
static size_t find_in_clock_row(struct clock_row clock, const struct wall_time *time, size_t found,
				int64_t *t_ns)
{
	int64_t offset_s = time->has_zone ? time->utc_offset_s : clock.utc_offset_s;
	int64_t start_ns = clock.unix_ns + offset_s * NS_PER_S;
	/* Start a day early: west of Greenwich, an unset clock starts before 1970 in local time. */
	int64_t day_ns = time->has_date ? 0 : (start_ns / NS_PER_DAY - 1) * NS_PER_DAY;
	int64_t wanted_ns = day_ns + time->ns;

	for (; wanted_ns <= start_ns + clock.dt_ns; wanted_ns += NS_PER_DAY) {
		int64_t at_ns = clock.t_ns + MAX(wanted_ns - start_ns, 0);

		/* If the clock steps back a little within 14:03, that minute still counts once. */
		if (wanted_ns + time->precision_ns > start_ns &&
		    (!found || at_ns - *t_ns > time->precision_ns) && !found++)
			*t_ns = at_ns;
		if (time->has_date)
			break;
	}
	return found;
}

/* Counts the moments at which the device's clock showed @time, and stores the first in @t_ns. */
static size_t find_wall_time(const struct run_extent *extent, const struct wall_time *time,
			     int64_t *t_ns)
{
	sqlite3_stmt *rows = query_clock(extent);
	struct clock_row clock = { UNKNOWN };
	size_t found = 0;

	while (db_next(extent->db, rows)) {
		clock = (struct clock_row){ column_int(rows, 0), column_int(rows, 1),
					    column_int(rows, 2), column_int(rows, 3) };
		found = find_in_clock_row(clock, time, found, t_ns);
	}
	if (found || clock.t_ns == UNKNOWN)
		return found;
	/*
	 * The clock never showed @time, perhaps because it was set only some time after boot. So
	 * extend the last row, which has the corrected clock, back to the start of the run.
	 */
	clock.dt_ns = clock.t_ns - extent->first_ns;
	clock.unix_ns -= clock.dt_ns;
	clock.t_ns = extent->first_ns;
	return find_in_clock_row(clock, time, 0, t_ns);
}

static int resolve_time(const struct run_extent *extent, const char *option, const char *text,
			int64_t *t_ns)
{
	struct span relative = span_trim(span_of(text));
	bool from_end = span_eat(&relative, "-");
	struct wall_time time;
	size_t found;

	if (units_parse_time(relative, t_ns) >= 0) {
		*t_ns = from_end ? extent->last_ns - *t_ns : *t_ns;
		found = *t_ns >= extent->first_ns && *t_ns <= extent->last_ns;
	} else if (wall_time_parse(span_of(text), &time)) {
		if (!db_next(extent->db, query_clock(extent)))
			return refuse_time(extent, option, text,
					   "needs a wall clock, and none was recorded");
		found = find_wall_time(extent, &time, t_ns);
	} else {
		return fail(-EINVAL,
			    "%s: '%s' is not a time such as 90s, -5m, 14:03 or "
			    "'2026-03-01 14:03:20+01:00'",
			    option, text);
	}
	if (found > 1)
		return refuse_time(
			extent, option, text,
			"occurs more than once: add the date or zone, or count from the start");
	return found ? 0 : refuse_time(extent, option, text, "is outside the recording");
}

static int resolve(const struct run_extent *extent, const struct arguments *arguments,
		   struct window *window)
{
	int r = 0;

	*window = (struct window){ extent->recording, extent->first_ns, extent->last_ns,
				   !arguments->from && !arguments->to };
	if (arguments->from)
		r = resolve_time(extent, "--from", arguments->from, &window->from_ns);
	if (r >= 0 && arguments->to)
		r = resolve_time(extent, "--to", arguments->to, &window->to_ns);
	if (r < 0 || window->whole || window->from_ns < window->to_ns)
		return r;
	if (arguments->to)
		return refuse_time(extent, "--to", arguments->to,
				   "is not after the start of the part");
	return refuse_time(extent, "--from", arguments->from, "is not before the end");
}

static struct run_extent extent_of(struct db *db, int64_t recording)
{
	return (struct run_extent){
		db, recording,
		db_int(db, "SELECT first_ns FROM recordings WHERE recording = ?", INT(recording)),
		db_int(db, "SELECT first_ns + duration_ns FROM recordings WHERE recording = ?",
		       INT(recording))
	};
}

int window_resolve(struct db *db, int64_t recording, const struct arguments *arguments,
		   struct window *window)
{
	struct run_extent extent = extent_of(db, recording);

	return db->failed ? -EIO : resolve(&extent, arguments, window);
}

/* Returns the text of --from if it is a time of day, else that of --to if it is one, else NULL. */
static const char *given_wall_time(const struct arguments *arguments, struct wall_time *time)
{
	if (arguments->from && wall_time_parse(span_of(arguments->from), time))
		return arguments->from;
	return arguments->to && wall_time_parse(span_of(arguments->to), time) ? arguments->to
									      : NULL;
}

/*
 * The search for the run that the user means. offer_run() is called for each run, and then
 * conclude_choice() fails with a message unless exactly one of them matched.
 */
struct run_choice {
	const char *typed; /* --run */
	const char *time;  /* without --run, the time of day that the run must contain */
	size_t offered, matches;
	int64_t chosen;
	struct buffer list;
};

static bool names_run(const char *typed, int64_t number, const char *id)
{
	size_t size = strlen(typed);
	int64_t value;

	if (size >= LEAST_ID_DIGITS)
		return !strncasecmp(id, typed, size);
	return span_to_i64(span_of(typed), &value) >= 0 && value == number;
}

static void offer_run(struct run_choice *choice, int64_t number, const char *id, bool holds_time,
		      const char *span)
{
	if (choice->typed ? names_run(choice->typed, number, id) : holds_time) {
		choice->matches++;
		choice->chosen = number;
	}
	if (choice->offered++ < MAX_LISTED_RUNS)
		buffer_printf(&choice->list, "%s%" PRId64 " (%.8s%s%s)",
			      choice->offered > 1 ? ", " : "", number, id, *span ? ", " : "", span);
}

static int conclude_choice(struct run_choice *choice)
{
	const char *list = buffer_text(&choice->list);
	const char *more = choice->offered > MAX_LISTED_RUNS ? ", ..." : "";

	if (!choice->offered)
		message("the input holds no run");
	else if (!choice->matches && choice->time)
		message("%s is outside each of the input's %zu runs: %s%s", choice->time,
			choice->offered, list, more);
	else if (choice->matches != 1 && !choice->typed)
		message("the input holds %zu runs; choose one with --run: %s%s", choice->offered,
			list, more);
	else if (choice->matches != 1)
		message("--run %s does not name one run of the input, which has: %s%s",
			choice->typed, list, more);
	buffer_free(&choice->list);
	return choice->matches == 1 ? 0 : -EINVAL;
}

int window_recording(struct db *db, const struct arguments *arguments, int64_t *recording)
{
	sqlite3_stmt *runs = db_query(db, "SELECT recording, run FROM recordings ORDER BY 1");
	struct run_choice choice = { arguments->run };
	struct wall_time time = { 0 };

	if (!choice.typed && db_int(db, "SELECT count(*) FROM recordings") > 1)
		choice.time = given_wall_time(arguments, &time);
	while (db_next(db, runs)) {
		struct run_extent extent = extent_of(db, column_int(runs, 0));
		int64_t t_ns;

		offer_run(&choice, extent.recording, column_text(runs, 1),
			  !choice.time || find_wall_time(&extent, &time, &t_ns),
			  choice.time ? wall_span_of(&extent).text : "");
	}
	*recording = choice.chosen;
	return conclude_choice(&choice);
}

/*
 * Makes a database that holds just the clocks of the run @only, or of all runs if that is NULL. The
 * runs are numbered from 1, in the reader's order.
 */
static int load_clocks(struct db *db, struct reader *reader, const struct run_info *only)
{
	const struct run_info *run;
	int r = database_empty(db);

	if (r >= 0)
		r = db_script(db, "BEGIN");
	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++)
		if (!only || run == only)
			r = replay_run(reader, run, &(struct import){ db, (int64_t)i + 1 }, true);
	return r;
}

/*
 * A time such as 90s can be resolved from the chunks' headers. Only a time of day makes this replay
 * the runs' clocks.
 */
int window_of_reader(struct reader *reader, const struct arguments *arguments,
		     const struct run_info **run, struct window *window)
{
	struct run_choice choice = { arguments->run };
	struct wall_time time;
	bool needs_clock = given_wall_time(arguments, &time);
	bool by_clock = needs_clock && !choice.typed && reader_run(reader, 1);
	struct db db = { 0 };
	int r = 0;

	if (!by_clock) {
		for (size_t i = 0; (*run = reader_run(reader, i)); i++)
			offer_run(&choice, (int64_t)i + 1, run_name(&(*run)->run).text, true, "");
		r = conclude_choice(&choice);
	}
	if (r >= 0 && needs_clock)
		r = load_clocks(&db, reader,
				by_clock ? NULL : reader_run(reader, choice.chosen - 1));
	if (r >= 0 && by_clock)
		r = window_recording(&db, arguments, &choice.chosen);
	*run = reader_run(reader, choice.chosen - 1);
	if (r >= 0)
		r = resolve(&(struct run_extent){ needs_clock ? &db : NULL, choice.chosen,
						  (*run)->first_ns, (*run)->last_ns },
			    arguments, window);
	db_close(&db);
	return r;
}
