#include "analyze/sources/mali/totals.h"

#include "analyze/base/arena.h"

#include <math.h>

/* store.c adds up the same figures as it replays, which is much faster. */
static const char sum_minute[] =
	"SELECT m.gpu AS gpu, metric, min(t_ns) AS t_ns, ?1 AS recording, sum(dt_ns) AS dt_ns,"
	" total(n.value) AS numerator, total(d.value) / divisor AS denominator,"
	" max(n.value * divisor / d.value) AS peak"
	" FROM stored_mali_gpus g CROSS JOIN stored_mali_metrics m ON m.gpu = g.gpu"
	" CROSS JOIN stored_mali_samples s ON s.gpu = g.gpu AND t_ns >= ?2 AND t_ns < ?3"
	" CROSS JOIN stored_mali_values n ON n.word = numerator_word AND n.id = s.id"
	" CROSS JOIN stored_mali_values d ON d.word = denominator_word AND d.id = s.id"
	" WHERE g.recording = ?1 AND n.value >= 0 AND d.value >= 0 GROUP BY m.gpu, metric";

#define OF_ITS_GPUS "gpu IN (SELECT gpu FROM stored_mali_gpus WHERE recording = ?1)"

const struct table mali_table_list[] = {
	{ "stored_mali_minutes", TABLE_MINUTES, .sums = sum_minute,
	  .seek = "(gpu, metric) IN (SELECT gpu, metric FROM stored_mali_metrics WHERE " OF_ITS_GPUS
		  ")" },
	/* A minute that is cut just loses its rows, and the views then read its intervals. */
	{ "stored_mali_word_minutes", TABLE_MINUTES,
	  .seek = "(gpu, word, first, last) IN (SELECT gpu, word, first, last"
		  " FROM stored_mali_counters WHERE " OF_ITS_GPUS
		  " UNION SELECT gpu, word, place, place FROM stored_mali_counters"
		  " JOIN stored_mali_instances USING (gpu, block) WHERE " OF_ITS_GPUS ")" },
	{ "stored_mali_gpus", TABLE_SUBJECTS, .id = "gpu",
	  .key = "device product_id revision shader_present cores slices bytes_per_beat" },
	{ "stored_mali_counters", TABLE_DETAILS },
	{ "stored_mali_instances", TABLE_DETAILS },
	{ "stored_mali_metrics", TABLE_DETAILS },
	{ "stored_mali_samples", TABLE_INTERVALS, .seek = OF_ITS_GPUS },
	{ "stored_mali_blocks", TABLE_PARTS, .parent = "stored_mali_samples", .first = "id",
	  .last = "p.id + (SELECT max(place) FROM stored_mali_instances i WHERE i.gpu = p.gpu)" },
	{ "stored_mali_words", TABLE_UNTOUCHED },
	{ 0 },
};

/* One metric of one device. */
struct metric_tally {
	const char *subject, *unit;
	struct tally tally; /* amount: the numerator; weight: the denominator */
};

struct mali_summary {
	struct import *import;
	bool several;
	struct map metrics;
	struct arena arena;
};

static void add_part(struct mali_summary *summary, const struct run_part *part)
{
	sqlite3_stmt *row = part_sums(
		summary->import, part, &mali_table_list[0],
		"SELECT device || '/' || metric, metric, unit, total(numerator), total(denominator), sum(dt_ns)"
		" FROM sums CROSS JOIN stored_mali_gpus USING (gpu)"
		" CROSS JOIN stored_mali_metrics USING (gpu, metric) GROUP BY 1");

	while (db_next(summary->import->db, row)) {
		const char *subject = column_text(row, !summary->several);
		struct metric_tally *metric = map_get(&summary->metrics, span_of(subject));

		if (!metric) {
			metric = arena_alloc(&summary->arena, sizeof(*metric));
			metric->subject = arena_printf(&summary->arena, "%s", subject);
			metric->unit = arena_printf(&summary->arena, "%s", column_text(row, 2));
			map_put(&summary->metrics, span_of(metric->subject), metric);
		}
		tally_add(&metric->tally, part->phase, column_real(row, 3), column_real(row, 4),
			  column_int(row, 5));
	}
}

/*
 * Writes a metric's means to `summary`. A rate also gets its totals, under its name and unit
 * without "per second": pixels_per_s in pixels/s gives pixels in pixels.
 */
static void summarize(struct mali_summary *summary, const struct metric_tally *metric)
{
	struct span name = span_of(metric->subject), unit = span_of(metric->unit);
	bool is_rate = span_eat_suffix(&name, "_per_s") && span_eat_suffix(&unit, "/s");
	const char *amount = arena_printf(&summary->arena, "%.*s", SPAN_ARGS(name));
	const char *amount_unit = arena_printf(&summary->arena, "%.*s", SPAN_ARGS(unit));
	struct import *import = summary->import;

	for (size_t row = 0; row < import->phase_count; row++) {
		struct tally_sum sum = tally_get(&metric->tally, row);
		int64_t span_ns = summary_span_ns(import, row);
		double coverage = span_ns > 0 ? fmin((double)sum.known_ns / (double)span_ns, 1) : 0;

		summary_put(import, row, metric->subject, "mali_mean",
			    sum.weight > 0 ? sum.amount / sum.weight : NAN, metric->unit, coverage);
		if (is_rate)
			summary_put(import, row, amount, "mali_total",
				    sum.known_ns ? sum.amount : NAN, amount_unit, coverage);
	}
}

void mali_summarize(struct import *import)
{
	struct mali_summary summary = { import };
	struct metric_tally *metric;

	summary.several =
		import_has_flag(import, MALI_SEVERAL) ||
		db_int(import->db,
		       "SELECT count(DISTINCT device) FROM stored_mali_gpus WHERE recording = ?",
		       INT(import->recording)) > 1;
	for (size_t i = 0; i < import->part_count; i++)
		add_part(&summary, &import->parts[i]);
	for (size_t cursor = 0; (metric = map_next(&summary.metrics, &cursor));) {
		summarize(&summary, metric);
		tally_free(&metric->tally);
	}
	map_free(&summary.metrics, NULL);
	arena_free(&summary.arena);
}
