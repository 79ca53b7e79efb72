#include "analyze/report/tracks.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum value_column {
	VALUE,
	PEAK,
	SECOND_VALUE,
	SECOND_PEAK,
	VALUE_COLUMNS
};

struct track_reader {
	struct report *report;
	struct db *db;
	const struct track_query *query;
	void (*add)(struct series *series, struct point point);
	int value_at[VALUE_COLUMNS]; /* the place of each in the query, or 0 if it has none */
	int first_name;
	struct map by_names;
	struct buffer key; /* the current row's names, each with its NUL */
};

static struct track *find_track(struct track_reader *reader, sqlite3_stmt *row)
{
	int count = sqlite3_column_count(row) - reader->first_name;
	struct report *report = reader->report;
	struct track *track;
	char *names;

	buffer_clear(&reader->key);
	for (int i = 0; i < count; i++) {
		const char *name = column_text(row, reader->first_name + i);

		buffer_add(&reader->key, name, strlen(name) + 1);
	}
	track = map_get(&reader->by_names, buffer_span(&reader->key));
	if (track)
		return track;

	track = arena_alloc(&report->arena, sizeof(*track));
	track->is_one_point = reader->query->detailed_most &&
			      reader->by_names.count >= reader->query->detailed_most;
	track->first = report_series(report);
	track->first->weighted = reader->query->ratio;
	track->second = report_series(report);
	track->sampled = report_series(report);
	track->known = report_series(report);
	names = arena_alloc(&report->arena, reader->key.size + 1);
	memcpy(names, buffer_text(&reader->key), reader->key.size);
	map_put(&reader->by_names, (struct span){ names, reader->key.size }, track);
	for (int i = 0; i < TRACK_NAMES_MOST; i++) {
		track->names[i] = names;
		names += i < count ? strlen(names) + 1 : 0;
	}
	return track;
}

static void find_columns(struct track_reader *reader, sqlite3_stmt *row)
{
	static const char *const names[VALUE_COLUMNS] = { "value", "peak", "second_value",
							  "second_peak" };

	reader->first_name = 2;
	for (int i = 0; i < VALUE_COLUMNS; i++) {
		const char *name = sqlite3_column_name(row, reader->first_name);

		reader->value_at[i] = name && !strcmp(name, names[i]) ? reader->first_name++ : 0;
	}
	assert(reader->value_at[VALUE]);
}

static double value_of(const struct track_reader *reader, sqlite3_stmt *row,
		       enum value_column column)
{
	return reader->value_at[column] ? column_real(row, reader->value_at[column]) : NAN;
}

static void read_span(struct track_reader *reader, const char *sql, int64_t from_ns, int64_t to_ns)
{
	sqlite3_stmt *row;

	if (from_ns >= to_ns)
		return;
	row = db_query(reader->db, sql, INT(reader->report->window.recording), INT(from_ns),
		       INT(to_ns), reader->query->subject[0], reader->query->subject[1]);
	if (row)
		find_columns(reader, row);
	while (db_next(reader->db, row)) {
		struct track *track = find_track(reader, row);
		struct point point = { column_int(row, 0), column_int(row, 1),
				       value_of(reader, row, VALUE), value_of(reader, row, PEAK),
				       value_of(reader, row, SECOND_VALUE) };

		/* A level that the last sample found has no length, but may well be the peak. */
		if (reader->query->levels) {
			int64_t end_ns = MIN(point.t_ns + MAX(point.dt_ns, 1), to_ns);

			point.t_ns = MAX(point.t_ns, from_ns);
			point.dt_ns = end_ns - point.t_ns;
		}
		if (track->is_one_point) {
			series_add_to_one(track->first, point);
			continue;
		}
		series_cover(track->sampled, point.t_ns, point.dt_ns);
		if (!isnan(point.value))
			series_cover(track->known, point.t_ns, point.dt_ns);
		if (reader->query->sparse && point.value == 0)
			continue;
		reader->add(track->first, point);
		point.value = value_of(reader, row, SECOND_VALUE);
		point.peak = value_of(reader, row, SECOND_PEAK);
		if (!reader->query->ratio)
			reader->add(track->second, point);
	}
}

/* Whole minutes come from the by-minute view, and the parts of a minute at either end from samples.
 */
static void read_minutes(struct track_reader *reader, int64_t from_ns, int64_t to_ns)
{
	int64_t first_ns = (from_ns + NS_PER_MINUTE - 1) / NS_PER_MINUTE * NS_PER_MINUTE;
	int64_t last_ns = to_ns / NS_PER_MINUTE * NS_PER_MINUTE;

	read_span(reader, reader->query->by_sample, from_ns, first_ns);
	read_span(reader, reader->query->by_minute, first_ns, last_ns);
	read_span(reader, reader->query->by_sample, last_ns, to_ns);
}

static int compare_names(const void *left, const void *right)
{
	const struct track *a = *(struct track *const *)left, *b = *(struct track *const *)right;
	int order = 0;

	/* PCI addresses are hexadecimal, and of one length. */
	for (size_t i = 0; i < TRACK_NAMES_MOST && !order; i++)
		order = strchr(a->names[i], ':') && strchr(b->names[i], ':')
				? strcmp(a->names[i], b->names[i])
				: strverscmp(a->names[i], b->names[i]);
	return order;
}

struct tracks tracks_read_part(struct report *report, struct db *db,
			       const struct track_query *query, int64_t from_ns, int64_t to_ns)
{
	bool coarse = (report->by_minute || query->coarse) && !query->exact &&
		      to_ns - from_ns > 2 * NS_PER_MINUTE;
	bool by_minute = coarse && query->by_minute;
	struct track_reader reader = { report, db, query,
				       coarse && !by_minute ? series_add_coarsely : series_add };
	struct tracks tracks = { 0 };
	struct track *track;
	size_t cursor = 0;

	if (by_minute)
		read_minutes(&reader, from_ns, to_ns);
	else
		read_span(&reader, query->by_sample, from_ns, to_ns);
	tracks.items = arena_alloc(&report->arena, (reader.by_names.count + 1) * sizeof(track));
	while ((track = map_next(&reader.by_names, &cursor))) {
		series_sort(track->first, by_minute);
		series_sort(track->second, by_minute);
		series_sort(track->sampled, false);
		series_sort(track->known, false);
		tracks.items[tracks.count++] = track;
	}
	qsort(tracks.items, tracks.count, sizeof(track), compare_names);
	map_free(&reader.by_names, NULL);
	buffer_free(&reader.key);
	return tracks;
}

struct tracks tracks_read(struct report *report, struct db *db, const struct track_query *query)
{
	const struct window *window = &report->window;
	bool with_last = query->levels && window->to_ns == report->first_ns + report->duration_ns;

	return tracks_read_part(report, db, query, window->from_ns, window->to_ns + with_last);
}

bool tracks_share(const struct track *a, const struct track *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(a->names[i], b->names[i]))
			return false;
	return true;
}

double track_number(const struct track *track, size_t name)
{
	double number;

	return span_to_double(span_of(track->names[name]), &number) < 0 ? NAN : number;
}
