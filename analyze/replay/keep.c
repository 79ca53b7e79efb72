#include "analyze/replay/keep.h"

#include "analyze/base/message.h"
#include "analyze/replay/clock.h"
#include "analyze/replay/cut_run.h"
#include "analyze/replay/replay.h"
#include "format/base/units.h"

#include <stdlib.h>

/* A silence that exceeds --keep by this much is more likely a wrong clock, as one set to 2099. */
#define LONGEST_SILENCE_NS (30 * NS_PER_DAY)

/* A span of wall time in which one host recorded, and was never silent for too long. */
struct era {
	const char *host; /* borrowed from a run */
	int64_t from_ns, to_ns;
};

struct eras {
	ARRAY(struct era);
};

/* The wall time at t_ns = 0, or UNKNOWN. */
static int64_t start_unix_ns(struct outline *run)
{
	const struct clock_rows *clock = outline_clock(run);
	const struct clock_row *last = clock->count ? &clock->items[clock->count - 1] : NULL;

	return last && last->unix_ns >= EARLIEST_UNIX_NS ? last->unix_ns - last->t_ns : UNKNOWN;
}

static bool is_comparable(struct outline *run)
{
	return start_unix_ns(run) != UNKNOWN && *outline_host(run);
}

static struct era era_of(struct outline *run)
{
	return (struct era){ outline_host(run), start_unix_ns(run) + run->window.from_ns,
			     start_unix_ns(run) + run->window.to_ns };
}

static void add_runs(struct eras *eras, struct outlines *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		if (is_comparable(&runs->items[i]))
			*APPEND(*eras) = era_of(&runs->items[i]);
}

static int compare_starts(const void *left, const void *right)
{
	const struct era *a = left, *b = right;

	return strcmp(a->host, b->host) ?: (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

/* Eras that overlap are equal. */
static int compare_spans(const void *left, const void *right)
{
	const struct era *a = left, *b = right;

	return strcmp(a->host, b->host) ?: (a->from_ns > b->to_ns) - (a->to_ns < b->from_ns);
}

static void join_eras(struct eras *eras, int64_t keep_ns)
{
	struct era *last = eras->items;

	if (!eras->count)
		return;
	qsort(eras->items, eras->count, sizeof(*eras->items), compare_starts);
	for (const struct era *era = last + 1; era < eras->items + eras->count; era++) {
		if (strcmp(era->host, last->host) != 0 ||
		    era->from_ns - last->to_ns - LONGEST_SILENCE_NS > keep_ns)
			*++last = *era;
		else
			last->to_ns = MAX(last->to_ns, era->to_ns);
	}
	eras->count = last + 1 - eras->items;
}

/* The first time of the run that is to stay. */
static int64_t cutoff_ns(const struct eras *eras, struct outline *run, int64_t keep_ns)
{
	const struct era *era = NULL;

	if (eras->count && is_comparable(run)) {
		struct era own = era_of(run);

		era = bsearch(&own, eras->items, eras->count, sizeof(own), compare_spans);
	}
	return (era ? era->to_ns - start_unix_ns(run) : run->window.to_ns) - keep_ns;
}

static void tell_of_too_old(const struct outline *first, size_t count, int64_t keep_ns)
{
	if (count == 1)
		message("--keep leaves out all that the input has of run %.8s: it is over %s older "
			"than its host's newest sample",
			first->id.text, units_time(keep_ns).text);
	else if (count)
		message("--keep leaves out all that the input has of %zu runs, such as %.8s: they are "
			"over %s older than their host's newest sample",
			count, first->id.text, units_time(keep_ns).text);
}

void keep_narrow(struct db *db, struct outlines *runs, int64_t keep_ns)
{
	struct outlines stored = outlines_of_database(db);
	const struct outline *first_too_old = NULL;
	struct eras eras = { 0 };
	size_t too_old = 0;

	add_runs(&eras, &stored);
	add_runs(&eras, runs);
	join_eras(&eras, keep_ns);
	for (size_t i = 0; i < runs->count; i++) {
		struct outline *run = &runs->items[i];
		int64_t from_ns = cutoff_ns(&eras, run, keep_ns);

		if (from_ns >= run->window.to_ns && !too_old++)
			first_too_old = run;
		/* A run's last frame comes a little after its last sample, so leave some to spare.
		 */
		run->window.from_ns = MAX(run->window.from_ns, from_ns - MARGIN_NS);
	}
	tell_of_too_old(first_too_old, too_old, keep_ns);
	free(eras.items);
	outlines_free(&stored);
}

void keep_apply(struct db *db, int64_t keep_ns)
{
	struct outlines runs = outlines_of_database(db);
	struct eras eras = { 0 };

	add_runs(&eras, &runs);
	join_eras(&eras, keep_ns);
	for (size_t i = 0; i < runs.count; i++) {
		struct outline *run = &runs.items[i];
		int64_t from_ns = cutoff_ns(&eras, run, keep_ns), recording = run->window.recording;

		if (from_ns >= run->last_ns) {
			spans_delete_run(db, recording);
		} else if (from_ns > run->first_ns) {
			cut_run_rows(db, recording, (struct time_span){ from_ns, TIME_END });
			db_run(db, "DELETE FROM stored_edges WHERE recording = ? AND last_ns < ?",
			       INT(recording), INT(from_ns));
		}
	}
	free(eras.items);
	outlines_free(&runs);
}
