#include "analyze/report/saturation.h"

#include <math.h>

/* How many minutes of one series are read again sample by sample. */
#define CLOSER_LOOKS 12

/* The fullest minute whose mean is below @level although it may hold seconds at that level. */
static struct point *best_suspect(struct series *minutes, double level)
{
	struct point *best = NULL;

	for (size_t i = 0; i < minutes->count; i++) {
		struct point *p = &minutes->items[i];

		if (p->peak >= level && p->value < level &&
		    p->value * p->dt_ns >= level * NS_PER_S && (!best || p->value > best->value))
			best = p;
	}
	return best;
}

/*
 * The mean of a minute hides half a minute of saturation. This returns the series with its most
 * promising minutes replaced by their samples.
 */
static const struct series *look_closer(struct gathering *g, const struct series *series,
					double level, const struct track_query *samples)
{
	struct series *minutes = report_series(g->report), *mixed = report_series(g->report);
	struct point *suspect;

	series_add_all(minutes, series);
	for (int i = 0; i < CLOSER_LOOKS && (suspect = best_suspect(minutes, level)); i++) {
		int64_t end_ns = (suspect->t_ns / NS_PER_MINUTE + 1) * NS_PER_MINUTE;
		struct tracks tracks = tracks_read_part(g->report, g->db, samples, suspect->t_ns,
							MIN(end_ns, g->report->window.to_ns));

		for (size_t t = 0; t < tracks.count; t++)
			series_add_all(mixed, tracks.items[t]->first);
		suspect->value = NAN;
	}
	series_add_all(mixed, minutes);
	series_sort(mixed, false);
	return mixed;
}

struct stretches find_saturation(struct gathering *g, const struct series *series, double level,
				 const struct track_query *samples)
{
	const struct window *window = &g->report->window;
	/* A short recording that is full from start to end is saturated too. */
	int64_t most_of_it_ns = (window->to_ns - window->from_ns) / 10 * 9;

	if (g->report->by_minute)
		series = look_closer(g, series, level, samples);
	return series_list_stretches(series, level,
				     MIN(MAX(most_of_it_ns, 2 * NS_PER_S), SUSTAINED_NS),
				     report_series(g->report));
}

const char *repeats_text(struct gathering *g, const struct stretches *found)
{
	if (found->count < 2)
		return "";
	return report_text(g->report, " It happened %s%zu times, for %s in all.",
			   g->report->by_minute ? "at least " : "", found->count,
			   units_time(found->total_ns).text);
}
