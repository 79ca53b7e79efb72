#include "analyze/replay/keep.h"

#include "analyze/replay/cut_run.h"
#include "analyze/replay/replay.h"

#include <stdlib.h>

/* A board without a battery starts its clock in 1970. No recording is from before 2020. */
#define EARLIEST_UNIX_NS (INT64_C(1577836800) * NS_PER_S)

/* The wall time at t_ns = 0, or UNKNOWN. */
static int64_t start_unix_ns(struct outline *run)
{
	const struct clock_rows *clock = outline_clock(run);
	const struct clock_row *last = clock->count ? &clock->items[clock->count - 1] : NULL;

	return last && last->unix_ns >= EARLIEST_UNIX_NS ? last->unix_ns - last->t_ns : UNKNOWN;
}

/* @newest holds a wall time for each host's name, which it borrows from the runs. */
static void note_newest(struct map *newest, struct outlines *runs)
{
	for (size_t i = 0; i < runs->count; i++) {
		struct outline *run = &runs->items[i];
		int64_t *unix_ns = map_get(newest, span_of(outline_host(run)));

		if (start_unix_ns(run) == UNKNOWN || !*outline_host(run))
			continue;
		if (!unix_ns) {
			unix_ns = allocate(sizeof(*unix_ns));
			map_put(newest, span_of(outline_host(run)), unix_ns);
		}
		*unix_ns = MAX(*unix_ns, start_unix_ns(run) + run->window.to_ns);
	}
}

/* The first time of the run that is to stay. */
static int64_t cutoff_ns(const struct map *newest, struct outline *run, int64_t keep_ns)
{
	const int64_t *unix_ns = map_get(newest, span_of(outline_host(run)));

	if (!unix_ns || start_unix_ns(run) == UNKNOWN)
		return run->window.to_ns - keep_ns;
	return *unix_ns - start_unix_ns(run) - keep_ns;
}

void keep_narrow(struct db *db, struct outlines *runs, int64_t keep_ns)
{
	struct outlines stored = outlines_of_database(db);
	struct map newest = { 0 };

	note_newest(&newest, &stored);
	note_newest(&newest, runs);
	/* A run's last frame comes a little after its last sample, so this leaves some to spare. */
	for (size_t i = 0; i < runs->count; i++)
		runs->items[i].window.from_ns =
			MAX(runs->items[i].window.from_ns,
			    cutoff_ns(&newest, &runs->items[i], keep_ns) - MARGIN_NS);
	map_free(&newest, free);
	outlines_free(&stored);
}

void keep_apply(struct db *db, int64_t keep_ns)
{
	struct outlines runs = outlines_of_database(db);
	struct map newest = { 0 };

	note_newest(&newest, &runs);
	for (size_t i = 0; i < runs.count; i++) {
		struct outline *run = &runs.items[i];
		int64_t from_ns = cutoff_ns(&newest, run, keep_ns),
			recording = run->window.recording;

		if (from_ns >= run->last_ns) {
			spans_delete_run(db, recording);
		} else if (from_ns > run->first_ns) {
			cut_run_in_place(db, recording, (struct time_span){ from_ns, TIME_END });
			db_run(db, "DELETE FROM stored_edges WHERE recording = ? AND last_ns < ?",
			       INT(recording), INT(from_ns));
		}
	}
	map_free(&newest, free);
	outlines_free(&runs);
}
