#include "analyze/report/series.h"

#include "analyze/base/memory.h"

#include <math.h>
#include <stdlib.h>

void series_add(struct series *series, struct point point)
{
	if (isfinite(point.value) && point.dt_ns > 0) {
		point.peak = fmax(point.peak, point.value);
		if (!series->weighted)
			point.weight = point.dt_ns;
		*APPEND(*series) = point;
	}
}

void series_add_all(struct series *series, const struct series *more)
{
	for (size_t i = 0; i < more->count; i++)
		series_add(series, more->items[i]);
}

static void join(struct point *point, struct point next)
{
	point->dt_ns += next.dt_ns;
	point->weight += next.weight;
	if (point->weight > 0)
		point->value += (next.value - point->value) * next.weight / point->weight;
	point->peak = fmax(point->peak, next.peak);
}

static bool same_minute(int64_t a_ns, int64_t b_ns)
{
	return a_ns / NS_PER_MINUTE == b_ns / NS_PER_MINUTE;
}

/* Adds @point, and joins it to the one before if it continues that. */
static void add_joined(struct series *series, struct point point, bool within_minute)
{
	size_t count = series->count;
	struct point *last;

	series_add(series, point);
	if (!count || series->count == count)
		return;
	last = &series->items[count - 1];
	if (last->t_ns + last->dt_ns == point.t_ns &&
	    (!within_minute || same_minute(last->t_ns, point.t_ns + point.dt_ns - 1)))
		join(last, series->items[--series->count]);
}

void series_add_coarsely(struct series *series, struct point point)
{
	add_joined(series, point, true);
}

void series_add_to_one(struct series *series, struct point point)
{
	series_add(series, point);
	if (series->count > 1)
		join(series->items, series->items[--series->count]);
}

void series_cover(struct series *series, int64_t t_ns, int64_t dt_ns)
{
	add_joined(series, (struct point){ t_ns, dt_ns }, false);
}

static int compare_times(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	if (a->t_ns != b->t_ns)
		return a->t_ns < b->t_ns ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

static void sort_by_time(struct series *series)
{
	for (size_t i = 1; i < series->count; i++) {
		if (series->items[i].t_ns < series->items[i - 1].t_ns) {
			qsort(series->items, series->count, sizeof(struct point), compare_times);
			return;
		}
	}
}

void series_sort(struct series *series, bool by_minute)
{
	struct point *last = series->items;

	sort_by_time(series);
	if (!by_minute || !series->count)
		return;
	for (size_t i = 1; i < series->count; i++) {
		if (same_minute(last->t_ns, series->items[i].t_ns))
			join(last, series->items[i]);
		else
			*++last = series->items[i];
	}
	series->count = last - series->items + 1;
}

static bool overlaps(const struct series *series)
{
	for (size_t i = 1; i < series->count; i++)
		if (series->items[i].t_ns < series->items[i - 1].t_ns + series->items[i - 1].dt_ns)
			return true;
	return false;
}

void series_stack(struct series *series)
{
	struct series edges = { 0 };
	struct point sum = { 0 };
	int64_t depth = 0;

	if (!overlaps(series))
		return;
	/* An edge is where a point starts or ends; its dt_ns counts the points that are open. */
	for (size_t i = 0; i < series->count; i++) {
		struct point p = series->items[i];

		*APPEND(edges) = (struct point){ p.t_ns, 1, p.value, p.peak };
		*APPEND(edges) = (struct point){ p.t_ns + p.dt_ns, -1, -p.value, -p.peak };
	}
	sort_by_time(&edges);
	series->count = 0;
	for (size_t i = 0; i < edges.count; i++) {
		struct point edge = edges.items[i];

		sum.dt_ns = edge.t_ns - sum.t_ns;
		if (depth > 0)
			series_add(series, sum);
		depth += edge.dt_ns;
		sum.t_ns = edge.t_ns;
		/* Rounding must not leave a remainder that reads as a trace of activity. */
		sum.value = fabs(sum.value + edge.value) < 1e-12 ? 0 : sum.value + edge.value;
		sum.peak = fabs(sum.peak + edge.peak) < 1e-12 ? 0 : sum.peak + edge.peak;
	}
	series_free(&edges);
}

void series_free(struct series *series)
{
	free(series->items);
	*series = (struct series){ 0 };
}

/* The first point that ends after @t_ns. */
static size_t find(const struct series *series, int64_t t_ns)
{
	size_t low = 0, high = series->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (series->items[middle].t_ns + series->items[middle].dt_ns > t_ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

struct point series_between(const struct series *series, int64_t from_ns, int64_t to_ns)
{
	struct point sum = { .t_ns = from_ns, .peak = NAN };

	for (size_t i = find(series, from_ns); i < series->count; i++) {
		const struct point *p = &series->items[i];
		int64_t overlap_ns = MIN(p->t_ns + p->dt_ns, to_ns) - MAX(p->t_ns, from_ns);
		double weight = p->weight * ((double)overlap_ns / p->dt_ns);

		if (overlap_ns <= 0)
			break;
		sum.dt_ns += overlap_ns;
		sum.weight += weight;
		sum.value += p->value * weight;
		sum.peak = fmax(sum.peak, p->peak);
	}
	if (sum.weight > 0)
		sum.value /= sum.weight;
	else
		sum.value = sum.dt_ns ? 0 : NAN;
	return sum;
}

void series_cover_rest(struct series *series, const struct series *all, const struct series *less,
		       int64_t from_ns, int64_t to_ns)
{
	for (size_t i = find(all, from_ns); i < all->count && all->items[i].t_ns < to_ns; i++) {
		int64_t t_ns = MAX(all->items[i].t_ns, from_ns);
		int64_t end_ns = MIN(all->items[i].t_ns + all->items[i].dt_ns, to_ns);

		for (size_t k = find(less, t_ns); k < less->count && less->items[k].t_ns < end_ns;
		     k++) {
			series_cover(series, t_ns, less->items[k].t_ns - t_ns);
			t_ns = less->items[k].t_ns + less->items[k].dt_ns;
		}
		series_cover(series, t_ns, end_ns - t_ns);
	}
}

bool series_surrounds(const struct series *series, int64_t from_ns, int64_t to_ns)
{
	return find(series, to_ns) < series->count && series->items[0].t_ns <= from_ns;
}

int64_t series_known_ns(const struct series *series)
{
	return series_between(series, 0, INT64_MAX).dt_ns;
}

double series_mean(const struct series *series)
{
	return series_between(series, 0, INT64_MAX).value;
}

double series_area(const struct series *series)
{
	return series->count ? series_mean(series) * series_known_ns(series) : 0;
}

double series_peak(const struct series *series)
{
	return series_between(series, 0, INT64_MAX).peak;
}

static int compare_values_falling(const void *left, const void *right)
{
	const struct point *a = left, *b = right;

	return (a->value < b->value) - (a->value > b->value);
}

double series_p95(const struct series *series, int64_t idle_ns)
{
	int64_t total_ns = series_known_ns(series) + idle_ns, above_ns = 0;
	double result = total_ns ? 0 : NAN;
	struct series sorted = { 0 };

	for (size_t i = 0; i < series->count; i++)
		if (series->items[i].value > 0)
			series_add(&sorted, series->items[i]);
	if (sorted.count)
		qsort(sorted.items, sorted.count, sizeof(struct point), compare_values_falling);
	for (size_t i = 0; i < sorted.count; i++) {
		above_ns += sorted.items[i].dt_ns;
		if (above_ns > total_ns / 20) {
			result = sorted.items[i].value;
			break;
		}
	}
	series_free(&sorted);
	return result;
}

/*
 * Finds the end of the stretch that starts at point @first, and returns the index of the first
 * point that it did not look at. Drivers credit a job when it ends, so a full engine can read 300
 * %, 0, 0, 300 %. A stretch therefore goes on through low points, until they add up to a second or
 * pull its mean below @level. The surplus is the area by which the points so far exceed that level.
 */
static size_t extend(const struct series *series, size_t first, double level, int64_t *end_ns)
{
	double surplus = 0, best = 0;
	int64_t reached_ns = series->items[first].t_ns;
	size_t i;

	*end_ns = reached_ns;
	for (i = first; i < series->count && series->items[i].t_ns <= reached_ns; i++) {
		const struct point *p = &series->items[i];

		reached_ns = p->t_ns + p->dt_ns;
		surplus += (p->value - level) * p->dt_ns;
		if (surplus < 0 || surplus < best - level * NS_PER_S)
			return i + 1;
		if (surplus >= best) {
			best = surplus;
			*end_ns = reached_ns;
		}
	}
	return i;
}

struct stretches series_list_stretches(const struct series *series, double level, int64_t least_ns,
				       struct series *all)
{
	struct stretches found = { .all = all };

	for (size_t i = 0; i < series->count;) {
		int64_t from_ns = series->items[i].t_ns, end_ns;

		i = extend(series, i, level, &end_ns);
		if (end_ns - from_ns < MAX(least_ns, 1))
			continue;
		if (all)
			series_cover(all, from_ns, end_ns - from_ns);
		found.count++;
		found.total_ns += end_ns - from_ns;
		if (end_ns - from_ns > found.longest.dt_ns)
			found.longest = series_between(series, from_ns, end_ns);
	}
	return found;
}

struct stretches series_stretches(const struct series *series, double level, int64_t least_ns)
{
	return series_list_stretches(series, level, least_ns, NULL);
}
