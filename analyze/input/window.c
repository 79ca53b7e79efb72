#include "analyze/input/window.h"

#include "analyze/base/message.h"
#include "analyze/base/wall_time.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define LEAST_ID_DIGITS 6
#define MAX_LISTED_RUNS 8

/* --from or --to. */
struct bound {
	const char *option, *text; /* @text is NULL if it was not given */
	enum {
		FROM_START,
		FROM_END,
		BY_CLOCK,
	} form;
	int64_t ns;
	struct wall_time wall;

	/* Where it lies in the run that was looked at last. That may be outside the run. */
	int64_t t_ns;
	bool is_inside;
};

struct chooser {
	const struct arguments *arguments;
	struct bound from, to;
};

static int parse_bound(struct bound *bound, const char *option, const char *text)
{
	struct span whole = span_of(text ?: "0"), relative = span_trim(whole);
	bool from_end = span_eat(&relative, "-");

	*bound = (struct bound){ option, text, from_end ? FROM_END : FROM_START };
	if (units_parse_time(relative, &bound->ns) >= 0)
		return 0;
	bound->form = BY_CLOCK;
	if (wall_time_parse(whole, &bound->wall))
		return 0;
	return fail(-EINVAL,
		    "%s: '%s' is not a time such as 90s, -5m, 14:03 or '2026-03-01 14:03:20+01:00'",
		    option, text);
}

struct span_text {
	char text[4 * sizeof(struct label) + 16];
};

/* Such as "0s to 2s", and then by the clock if there is one. */
static struct span_text describe_span(struct outline *run)
{
	const struct clock_rows *clock = outline_clock(run);
	struct span_text span;
	int size =
		snprintf(span.text, sizeof(span.text), "%s to %s",
			 units_exact_time(run->first_ns).text, units_exact_time(run->last_ns).text);

	if (clock->count) {
		const struct clock_row *first = clock->items, *last = first + clock->count - 1;

		snprintf(span.text + size, sizeof(span.text) - size, ", or %s to %s",
			 wall_time_label(first->unix_ns, first->utc_offset_s).text,
			 wall_time_label(last->unix_ns + last->dt_ns, last->utc_offset_s).text);
	}
	return span;
}

static int refuse_time(struct outline *run, const struct bound *bound, const char *complaint)
{
	return fail(-EINVAL, "%s %s %s; the recording runs from %s", bound->option, bound->text,
		    complaint, describe_span(run).text);
}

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
static size_t find_wall_time(struct outline *run, const struct wall_time *time, int64_t *t_ns)
{
	const struct clock_rows *rows = outline_clock(run);
	struct clock_row clock = rows->items[rows->count - 1];
	size_t found = 0;

	for (size_t i = 0; i < rows->count; i++)
		found = find_in_clock_row(rows->items[i], time, found, t_ns);
	if (found)
		return found;
	/*
	 * The clock never showed @time, perhaps because it was set only some time after boot. So
	 * extend the last row, which has the corrected clock, back to the start of the run.
	 */
	clock.dt_ns = clock.t_ns - run->first_ns;
	clock.unix_ns -= clock.dt_ns;
	clock.t_ns = run->first_ns;
	return find_in_clock_row(clock, time, 0, t_ns);
}

/* The first moment from @since_ns on at which a time without a date comes round. */
static int64_t next_time_of_day(int64_t any_ns, int64_t since_ns)
{
	return since_ns + ((any_ns - since_ns) % NS_PER_DAY + NS_PER_DAY) % NS_PER_DAY;
}

/* Where a time lies that the run does not hold. Without a date, that is on the nearest day. */
static int64_t place_outside(struct outline *run, const struct wall_time *time)
{
	const struct clock_rows *rows = outline_clock(run);
	struct clock_row clock = rows->items[rows->count - 1];
	int64_t offset_s = time->has_zone ? time->utc_offset_s : clock.utc_offset_s;
	int64_t t_ns = time->ns - clock.unix_ns - offset_s * NS_PER_S + clock.t_ns;

	if (time->has_date)
		return t_ns;
	return next_time_of_day(t_ns, (run->first_ns + run->last_ns - NS_PER_DAY) / 2);
}

/* Sets bound->t_ns and bound->is_inside. Returns -ENODATA, silently, if the run has no clock. */
static int place_bound(struct outline *run, struct bound *bound, int64_t default_ns)
{
	size_t found;

	if (!bound->text || bound->form != BY_CLOCK) {
		bound->t_ns = bound->form == FROM_END ? run->last_ns - bound->ns : bound->ns;
		bound->t_ns = bound->text ? bound->t_ns : default_ns;
		bound->is_inside = bound->t_ns >= run->first_ns && bound->t_ns <= run->last_ns;
		return 0;
	}
	if (!outline_clock(run)->count)
		return -ENODATA;
	found = find_wall_time(run, &bound->wall, &bound->t_ns);
	if (found > 1)
		return refuse_time(
			run, bound,
			"occurs more than once: add the date or zone, or count from the start");
	bound->is_inside = found;
	if (!found)
		bound->t_ns = place_outside(run, &bound->wall);
	return 0;
}

static bool lacks_date(const struct bound *bound)
{
	return bound->form == BY_CLOCK && !bound->wall.has_date;
}

/* From 01:00 to 23:00 holds a run at 02:00, although the nearest 23:00 is before that. */
static void put_in_order(struct chooser *chooser, const struct outline *run)
{
	struct bound *from = &chooser->from, *to = &chooser->to;

	if (!lacks_date(from) || !lacks_date(to))
		return;
	if (!from->is_inside)
		from->t_ns = next_time_of_day(from->t_ns, run->first_ns - NS_PER_DAY);
	if (!to->is_inside)
		to->t_ns = next_time_of_day(to->t_ns, from->t_ns);
}

/* Sets the run's window. Returns 1, or 0 if the window misses the run, unless it @must_hit. */
static int place_window(struct chooser *chooser, struct outline *run, bool must_hit)
{
	struct bound *from = &chooser->from, *to = &chooser->to, *bound = from;
	int r = place_bound(run, from, run->first_ns);

	if (r >= 0)
		r = place_bound(run, bound = to, run->last_ns);
	if (r == -ENODATA)
		return must_hit ? refuse_time(run, bound,
					      "needs a wall clock, and none was recorded")
				: 0;
	if (r < 0 || (!from->text && !to->text))
		return r < 0 ? r : 1;
	put_in_order(chooser, run);
	run->window.from_ns = MAX(from->t_ns, run->first_ns);
	run->window.to_ns = MIN(to->t_ns, run->last_ns);
	run->window.whole = false;
	if (run->window.from_ns < run->window.to_ns || !must_hit)
		return run->window.from_ns < run->window.to_ns;
	if (from->t_ns > run->last_ns || to->t_ns < run->first_ns)
		return refuse_time(run, from->t_ns > run->last_ns ? from : to,
				   "is outside the recording");
	if (to->text)
		return refuse_time(run, to, "is not after the start of the part");
	return refuse_time(run, from, "is not before the end");
}

static bool names_run(const char *typed, int64_t number, const char *id)
{
	size_t size = strlen(typed);
	int64_t value;

	if (size >= LEAST_ID_DIGITS)
		return !strncasecmp(id, typed, size);
	return span_to_i64(span_of(typed), &value) >= 0 && value == number;
}

/* A list of runs for a message. The caller frees it. */
static struct buffer list_runs(struct outlines *runs, bool with_hosts, bool with_times)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < MIN(runs->count, MAX_LISTED_RUNS); i++) {
		struct outline *run = &runs->items[i];

		buffer_printf(&list, "%s%" PRId64 " (%.8s", i ? ", " : "", run->window.recording,
			      run->id.text);
		if (with_hosts)
			buffer_printf(&list, ", %s",
				      *outline_host(run) ? outline_host(run) : "no host");
		if (with_times)
			buffer_printf(&list, ", %s", describe_span(run).text);
		buffer_printf(&list, ")");
	}
	buffer_printf(&list, "%s", runs->count > MAX_LISTED_RUNS ? ", ..." : "");
	return list;
}

/* Keeps only the runs for which @chosen is set, and counts them. If there are none, all stay. */
static size_t keep_chosen(struct outlines *runs, const bool *chosen, bool by_time)
{
	size_t count = 0;

	if (!memchr(chosen, true, runs->count))
		return 0;
	for (size_t i = 0; i < runs->count; i++) {
		if (chosen[i])
			runs->items[count++] = runs->items[i];
		else if (by_time)
			*APPEND(runs->missed) = runs->items[i];
		else
			outline_free(&runs->items[i]);
	}
	return runs->count = count;
}

static int choose_by_name(const struct arguments *arguments, struct outlines *runs, bool *chosen)
{
	struct buffer list;
	size_t count = 0;

	for (size_t i = 0; i < runs->count; i++) {
		struct outline *run = &runs->items[i];

		chosen[i] = (!arguments->run ||
			     names_run(arguments->run, run->window.recording, run->id.text)) &&
			    (!arguments->host || !fnmatch(arguments->host, outline_host(run), 0));
		count += chosen[i];
	}
	if ((count == 1 || !arguments->run) && keep_chosen(runs, chosen, false))
		return 0;
	list = list_runs(runs, arguments->host, false);
	if (arguments->run)
		message("--run %s does not name one run of the input%s, which has: %s",
			arguments->run, arguments->host ? " that matches --host" : "", list.data);
	else
		message("--host %s matches no run of the input, which has: %s", arguments->host,
			list.data);
	buffer_free(&list);
	return -EINVAL;
}

static bool holds_time_of_day(const struct chooser *chooser)
{
	const struct bound *bound = chooser->from.form == BY_CLOCK ? &chooser->from : &chooser->to;

	return bound->form == BY_CLOCK && bound->is_inside;
}

static int choose_by_time(struct chooser *chooser, struct outlines *runs, enum run_count wanted,
			  bool *chosen)
{
	size_t holders = 0, holder = 0;
	struct buffer list;

	for (size_t i = 0; i < runs->count; i++) {
		int r = place_window(chooser, &runs->items[i], runs->count == 1);

		if (r < 0)
			return r;
		chosen[i] = r;
		if (r && holds_time_of_day(chooser)) {
			holders++;
			holder = i;
		}
	}
	for (size_t i = 0; wanted == ONE_RUN && holders == 1 && i < runs->count; i++)
		chosen[i] = i == holder;
	if (keep_chosen(runs, chosen, true))
		return 0;
	list = list_runs(runs, false, true);
	message("that window is outside each of the input's %zu runs: %s", runs->count, list.data);
	buffer_free(&list);
	return -EINVAL;
}

/* With several runs, most windows reach past some of them, and that is no news. */
static void tell_of_clamping(struct chooser *chooser, struct outline *run)
{
	const struct bound *from = &chooser->from, *to = &chooser->to;

	place_window(chooser, run, false);
	if (from->t_ns < run->first_ns)
		message("--from %s is before the recording starts, so the window starts at %s",
			from->text, units_exact_time(run->first_ns).text);
	if (to->t_ns > run->last_ns)
		message("--to %s is after the recording ends, so the window ends at %s", to->text,
			units_exact_time(run->last_ns).text);
}

int windows_choose(struct outlines *runs, const struct arguments *arguments, enum run_count count)
{
	struct chooser chooser = { arguments };
	bool *chosen;
	int r = parse_bound(&chooser.from, "--from", arguments->from);

	if (r < 0 || parse_bound(&chooser.to, "--to", arguments->to) < 0)
		return -EINVAL;
	if (!runs->count)
		return fail(-EINVAL, "the input holds no run");
	chosen = allocate(runs->count * sizeof(*chosen));
	r = choose_by_name(arguments, runs, chosen);
	if (r >= 0)
		r = choose_by_time(&chooser, runs, count, chosen);
	free(chosen);
	if (r >= 0 && runs->count == 1) {
		tell_of_clamping(&chooser, runs->items);
	} else if (r >= 0 && count == ONE_RUN) {
		struct buffer list = list_runs(runs, false, arguments->from || arguments->to);

		r = fail(-EINVAL, "the input holds %zu runs; choose one with --run: %s",
			 runs->count, list.data);
		buffer_free(&list);
	}
	return r;
}

int window_find_time(struct outlines *runs, const char *text, size_t *run, int64_t *t_ns)
{
	struct outline *usual = &runs->items[*run];
	struct bound bound;
	int r = parse_bound(&bound, "the time", text);

	if (r < 0)
		return r;
	r = place_bound(usual, &bound, 0);
	for (size_t i = runs->count;
	     r != -EINVAL && bound.form == BY_CLOCK && !bound.is_inside && i--;)
		if (place_bound(&runs->items[i], &bound, 0) >= 0 && bound.is_inside)
			*run = i;
	*t_ns = bound.t_ns;
	if (r == -EINVAL || bound.is_inside)
		return r == -EINVAL ? r : 0;
	return refuse_time(usual, &bound,
			   r < 0 ? "needs a wall clock, and none was recorded"
				 : "is outside the recording");
}

int window_recording(struct db *db, const struct arguments *arguments, int64_t *recording)
{
	struct outlines runs = outlines_of_database(db);
	int r = db->failed ? -EIO : windows_choose(&runs, arguments, ONE_RUN);

	if (r >= 0)
		*recording = runs.items[0].window.recording;
	outlines_free(&runs);
	return r;
}

int window_of_reader(struct reader *reader, const struct arguments *arguments,
		     const struct run_info **run, struct window *window)
{
	struct outlines runs = outlines_of_reader(reader);
	int r = windows_choose(&runs, arguments, ONE_RUN);

	if (r >= 0) {
		*run = runs.items[0].run;
		*window = runs.items[0].window;
	}
	outlines_free(&runs);
	return r;
}
