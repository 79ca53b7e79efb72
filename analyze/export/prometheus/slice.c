#include "analyze/export/prometheus/slice.h"

#include "analyze/export/prometheus/file.h"
#include "analyze/report/stored_findings.h"

#include <errno.h>
#include <math.h>

/* A query of one metric, at its present row. */
struct metric_query {
	const struct slice *slice;
	struct family *family;
	sqlite3_stmt *row;
	struct buffer text;
};

static void start_query(struct metric_query *query, const char *sql, int64_t time_ns)
{
	/* Naming ?2 lets both arguments be bound, whichever of them the query uses. */
	buffer_clear(&query->text);
	buffer_printf(&query->text, "SELECT * FROM (%s) WHERE ?2 NOT NULL", sql);
	query->row = db_query(query->slice->db, query->text.data, INT(query->slice->recording),
			      INT(time_ns));
}

static bool next_row(struct metric_query *query)
{
	return db_next(query->slice->db, query->row);
}

/* The labels, which are the columns from @first on. They are valid until the next call. */
static struct span labels_of(struct metric_query *query, int first)
{
	buffer_clear(&query->text);
	for (int i = first; i < sqlite3_column_count(query->row); i++)
		file_add_label(&query->text, sqlite3_column_name(query->row, i),
			       column_text(query->row, i));
	return buffer_span(&query->text);
}

/*
 * Notes the amount in @column, and whether a row that @is_recent knows it. Returns the counter that
 * it is to be added to, or NULL if there is nothing to add.
 */
static struct time_series *note_amount(struct metric_query *query, int column, bool is_recent)
{
	double amount = column_real(query->row, column);
	struct span labels = labels_of(query, column + 1);
	bool is_known = amount >= 0 && isfinite(amount);
	struct time_series *series = is_known ? family_series_for(query->family, labels, !amount)
					      : map_get(&query->family->by_labels, labels);

	if (!series)
		return NULL;
	series->has_row |= is_known;
	series->is_known |= is_recent && is_known;
	series->is_unknown |= is_recent && !is_known;
	return is_known && amount ? series : NULL;
}

static void add_amounts(struct metric_query *query)
{
	const struct slice *slice = query->slice;
	struct family *family = query->family;
	const struct prometheus_metric *metric = family->metric;

	start_query(query,
		    slice->by_minute && metric->minutes_sql ? metric->minutes_sql : metric->sql,
		    slice->from_ns);
	while (next_row(query)) {
		int64_t t_ns = column_int(query->row, 0);
		double amount = column_real(query->row, 1);
		struct time_series *series =
			note_amount(query, 1, slice->is_newest && t_ns >= slice->recent_ns);

		if (!series || (slice->resumes && t_ns < family->floor_ns))
			continue;
		if (t_ns >= slice->settled_ns)
			series->tail += amount;
		else
			series->settled += amount;
		if (slice->resumes && t_ns < family->shown_ns)
			series->retold += amount;
		if (slice->is_newest)
			family->next_shown_ns = MAX(family->next_shown_ns, t_ns + 1);
	}
}

static void note_may_be_idle(struct family *family, struct span first_labels)
{
	for (size_t i = 0; i < family->series.count; i++)
		family->series.items[i]->may_be_idle |= !strncmp(
			family->series.items[i]->labels, first_labels.data, first_labels.size);
}

static void read_idle_counters(struct metric_query *query)
{
	const struct prometheus_metric *metric = query->family->metric;
	int64_t recent_ns = query->slice->recent_ns;

	if (metric->idle_sql)
		for (start_query(query, metric->idle_sql, recent_ns); next_row(query);)
			note_amount(query, 0, true);
	if (metric->all_idle_sql)
		for (start_query(query, metric->all_idle_sql, recent_ns); next_row(query);)
			note_may_be_idle(query->family, labels_of(query, 1));
}

static void read_gauges(struct metric_query *query)
{
	start_query(query, query->family->metric->sql, query->slice->present_ns);
	while (next_row(query)) {
		double value = column_real(query->row, 0);
		struct time_series *series;

		if (!isfinite(value))
			continue;
		series = family_series_for(query->family, labels_of(query, 1), false);
		series->value += value;
		series->has_row = true;
	}
}

static void read_flags(struct metric_query *query, int64_t clock_ns)
{
	const char *sql = query->family->metric->sql;

	stored_findings_update_for(query->slice->db, sql);
	start_query(query, sql, query->slice->settled_ns);
	while (next_row(query)) {
		int64_t is_final = column_int(query->row, 0);
		bool is_held = is_final != UNKNOWN;
		struct time_series *series;

		if (!is_held && !query->slice->is_newest)
			continue;
		series = family_series_for(query->family, labels_of(query, 1), false);
		series->value = 1;
		series->has_row = true;
		series->is_held |= is_held;
		if (is_final == 1)
			series->settled = 1;
		if (is_held)
			series->seen_ns = clock_ns;
	}
}

int slice_count(struct ledger *ledger, const struct slice *slice)
{
	struct metric_query query = { slice };

	for (size_t i = 0; i < ledger->families.count; i++) {
		enum prometheus_type type = ledger->families.items[i].metric->type;

		query.family = &ledger->families.items[i];
		if (type == PROMETHEUS_COUNTER)
			add_amounts(&query);
		if (type == PROMETHEUS_COUNTER && slice->is_newest)
			read_idle_counters(&query);
		if (type == PROMETHEUS_GAUGE && slice->is_newest)
			read_gauges(&query);
		if (type == PROMETHEUS_FLAG && slice->is_judged)
			read_flags(&query, ledger->clock_ns);
	}
	buffer_free(&query.text);
	return slice->db->failed ? -EIO : 0;
}
