#include "format/mali/devfreq.h"

#include "format/base/macros.h"

#define MAX_HZ UINT64_C(100000000000)
#define COLUMN_WIDTH 10

/*
 * A row of trans_stat_show() in drivers/devfreq/devfreq.c is "*FREQUENCY: COUNT... MS", with the
 * star on the present one. Its headings and its last line do not start with a number.
 */
static bool next_row(struct span *table, uint64_t *hz, struct span *cells)
{
	struct span frequency;

	while (span_next_line(table, cells)) {
		*cells = span_trim(*cells);
		span_eat(cells, "*");
		if (span_cut(cells, ':', &frequency) && span_to_u64(frequency, 10, hz) == 0)
			return true;
	}
	return false;
}

/*
 * Finds a row's time, which follows one transition count for each row of the table. A number that
 * fills its column touches the one before it, and then the time is found by its position.
 */
static struct span time_cell(struct span cells, size_t rows)
{
	struct span rest = cells, word, last = { 0 };
	size_t words = 0;

	for (; span_next_word(&rest, &word); words++)
		last = word;
	if (words == rows + 1)
		return last;
	span_skip(&cells, MIN(cells.size, rows * COLUMN_WIDTH));
	return cells;
}

struct mali_clock mali_clock_parse(struct span cur_freq, struct span trans_stat)
{
	struct mali_clock clock = { 0 };
	struct span cells;
	uint64_t hz, ms;
	size_t rows = 0;

	if (!cur_freq.size || span_to_u64(cur_freq, 10, &clock.hz) < 0 || clock.hz > MAX_HZ)
		clock.hz = 0;
	for (struct span rest = trans_stat; next_row(&rest, &hz, &cells);)
		rows++;
	while (next_row(&trans_stat, &hz, &cells)) {
		if (span_to_u64(time_cell(cells, rows), 10, &ms) < 0)
			return (struct mali_clock){ .hz = clock.hz };
		clock.ms += ms;
		clock.hz_ms += hz * ms;
	}
	return clock;
}

double mali_clock_mean_hz(const struct mali_clock *before, const struct mali_clock *after)
{
	/* Prefer trans_stat, since it also covers changes of frequency between the two readings. */
	if (before->ms && after->ms > before->ms) {
		double hz =
			(double)(after->hz_ms - before->hz_ms) / (double)(after->ms - before->ms);

		if (hz > 0 && hz <= (double)MAX_HZ)
			return hz;
	}
	return before->hz && after->hz ? (double)(before->hz + after->hz) / 2 : 0;
}
