#include "analyze/sources/mali/report.h"

#include "analyze/report/humanize.h"
#include "analyze/sources/gpu/report/offers.h"

#include <math.h>
#include <stdlib.h>

enum {
	DEVICE,
	METRIC
};

/* A ratio has no value while the GPU is idle. It then has no weight either, and is drawn as 0. */
#define METRIC_QUERY(which)                                                                        \
	{                                                                                          \
		"SELECT t_ns, dt_ns, coalesce(value, 0) AS value, denominator AS second_value,"    \
		" device, metric FROM mali_metrics WHERE" IN_WINDOW which,                         \
			"SELECT t_ns, dt_ns, coalesce(value, 0) AS value, peak_value AS peak,"     \
			" denominator AS second_value, device, metric FROM mali_metrics_by_minute" \
			" WHERE" IN_WINDOW which,                                                  \
			.ratio = true,                                                             \
	}

static const struct track_query all_metrics = METRIC_QUERY("");
static const struct track_query offered_metrics =
	METRIC_QUERY("AND metric IN ('gpu_clock', 'gpu_utilization')");

static const char load_query[] = "SELECT t_ns, dt_ns, value FROM mali_metrics WHERE" IN_WINDOW
				 "AND device = ?4 AND metric = 'gpu_utilization'";

static const struct category {
	const char *name, *title;
	bool ranked;
	size_t drawn, drawn_brief;
} categories[] = {
	{ "gpu", "GPU", false, 1, 1 },
	{ "queue", "Queues, of active cycles", true, 3, 1 },
	{ "core", "Cores, of active cycles", true },
	{ "unit", "Units, of core cycles", true, 4, 1 },
	{ "memory", "Memory", false, 2, 2 },
	{ "content", "Content" },
};

/* A terminal shows these, and the queues and units. They come first in their category, in this
 * order. */
static const char *const main_metrics[] = {
	"gpu_utilization",
	"shader_core_utilization",
	"external_read_bytes_per_s",
	"external_write_bytes_per_s",
	"pixels_per_s",
	"cycles_per_pixel",
	"overdraw",
};

static const struct column columns[] = {
	{ NULL, " " },	     { "title", " " },	 { "device" }, { "category" }, { "metric" },
	{ "value", "Mean" }, { "peak", "Peak" }, { "unit" },   { "verified" }, { 0 },
};

struct listed_metric {
	const struct track *track;
	const struct category *category;
	const char *title, *unit;
	size_t place; /* in main_metrics, or just past it */
	double mean;  /* NaN if it never had a value */
	bool verified, estimated;
};

static struct listed_metric describe(struct gathering *g, const struct track *track)
{
	struct point whole = series_between(track->first, 0, INT64_MAX);
	struct listed_metric metric = { track, &categories[COUNT_OF(categories) - 1],
					track->names[METRIC], "",
					.mean = whole.weight > 0 ? whole.value : NAN };
	sqlite3_stmt *row = db_query(g->db,
				     "SELECT category, title, unit, verified, estimated"
				     " FROM mali_metric_definitions"
				     " WHERE recording = ? AND device = ? AND metric = ?",
				     INT(g->report->window.recording), TEXT(track->names[DEVICE]),
				     TEXT(track->names[METRIC]));

	while (db_next(g->db, row)) {
		for (size_t i = 0; i < COUNT_OF(categories); i++)
			if (!strcmp(categories[i].name, column_text(row, 0)))
				metric.category = &categories[i];
		metric.title = gather_text(g, row, 1);
		metric.unit = gather_text(g, row, 2);
		metric.verified = column_int(row, 3) == 1;
		metric.estimated = column_int(row, 4) == 1;
	}
	while (metric.place < COUNT_OF(main_metrics) &&
	       strcmp(main_metrics[metric.place], track->names[METRIC]))
		metric.place++;
	return metric;
}

static int compare_metrics(const void *left, const void *right)
{
	const struct listed_metric *a = left, *b = right;
	int order = strcmp(a->track->names[DEVICE], b->track->names[DEVICE]);

	if (order)
		return order;
	if (a->category != b->category)
		return a->category < b->category ? -1 : 1;
	if (a->category->ranked && fmax(a->mean, 0) != fmax(b->mean, 0))
		return fmax(a->mean, 0) > fmax(b->mean, 0) ? -1 : 1;
	if (a->place != b->place)
		return a->place < b->place ? -1 : 1;
	return strcmp(a->track->names[METRIC], b->track->names[METRIC]);
}

static bool is_main(const struct listed_metric *metric)
{
	return metric->place < COUNT_OF(main_metrics) || metric->category->drawn > 2;
}

/* The counters also tell the load and the clock where fdinfo does not, as with profiling off. */
static void offer_to_rules(struct gathering *g, const struct track *track)
{
	const char *device = track->names[DEVICE];

	if (!strcmp(track->names[METRIC], "gpu_clock"))
		gpu_offer_clock(g, device, track->first);
	if (!strcmp(track->names[METRIC], "gpu_utilization"))
		gpu_offer_load(g, device, track->first,
			       (struct track_query){ load_query, .subject = { TEXT(device) } });
}

static void offer_models(struct gathering *g)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT DISTINCT device, printf('%s, %d core%s', model, cores, iif(cores = 1, '', 's'))"
		" FROM mali_devices WHERE recording = ? AND device IS NOT NULL ORDER BY 1, 2",
		INT(g->report->window.recording));

	while (db_next(g->db, row))
		gpu_offer_description(g, gather_text(g, row, 0), gather_text(g, row, 1));
}

static void add_metric(struct gathering *g, struct section *section,
		       const struct listed_metric *metric, size_t rank, bool several)
{
	const struct category *category = metric->category;
	const struct track *track = metric->track;
	const char *device = track->names[DEVICE], *title = metric->title;
	enum quantity quantity = humanize_quantity(metric->unit);
	const char *heading = category->title;

	if (several && category == categories)
		heading = device;
	if (metric->estimated)
		title = report_text(g->report, "%s (estimated)", title);
	if (!metric->verified)
		title = report_text(g->report, "%s *", title);
	section_add(
		section,
		(struct row){ { CELL_TEXT(rank ? "" : heading), CELL_TEXT(title), CELL_TEXT(device),
				CELL_TEXT(category->name), CELL_TEXT(track->names[METRIC]),
				CELL_NUMBER(quantity, metric->mean),
				CELL_NUMBER(quantity, series_peak(track->first)),
				CELL_TEXT(metric->unit), CELL_NUMBER(AS_COUNT, metric->verified) },
			      .minor = !is_main(metric) && rank });
	if (rank < category->drawn && is_main(metric))
		report_timeline(
			g->report,
			(struct timeline){ report_text(g->report, "Mali counters of %s", device),
					   metric->title, quantity, track->first,
					   rank >= category->drawn_brief });
}

void mali_gather_metrics(struct gathering *g)
{
	struct tracks tracks = tracks_read(
		g->report, g->db, g->purpose == GATHER_FINDINGS ? &offered_metrics : &all_metrics);
	const struct listed_metric *last = NULL;
	struct section *section;
	struct listed_metric *metrics;
	size_t rank = 0;
	bool several;

	offer_models(g);
	if (!tracks.count)
		return;
	several = !tracks_share(tracks.items[0], tracks.items[tracks.count - 1], METRIC);
	metrics = arena_alloc(&g->report->arena, tracks.count * sizeof(*metrics));
	for (size_t i = 0; i < tracks.count; i++) {
		metrics[i] = describe(g, tracks.items[i]);
		offer_to_rules(g, tracks.items[i]);
	}
	qsort(metrics, tracks.count, sizeof(*metrics), compare_metrics);
	section = report_section(g->report, "mali", "Mali counters", columns);
	for (const struct listed_metric *metric = metrics; metric < metrics + tracks.count;
	     metric++) {
		if (isnan(metric->mean))
			continue;
		if (last && last->category == metric->category &&
		    tracks_share(last->track, metric->track, METRIC))
			rank++;
		else
			rank = 0;
		add_metric(g, section, metric, rank, several);
		if (!metric->verified)
			section->note = "* Our own formula, not one of Arm's, and unverified.";
		last = metric;
	}
}
