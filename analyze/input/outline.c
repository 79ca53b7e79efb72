#include "analyze/input/outline.h"

#include <stdlib.h>

#define HOSTNAME "/proc/sys/kernel/hostname"
/*
 * The clock is looked at once in the longer time, and more closely where it has stepped. So a step
 * that is undone to within 5 ms between two looks goes unnoticed, and no time of day is found in
 * it.
 */
#define LONGEST_STRIDE_NS (30 * NS_PER_MINUTE)
#define SHORTEST_STRIDE_NS (2 * NS_PER_MINUTE)

static struct outline *add_outline(struct outlines *outlines, int64_t number, int64_t first_ns,
				   int64_t last_ns)
{
	struct outline *outline = APPEND(*outlines);

	*outline = (struct outline){ .first_ns = first_ns,
				     .last_ns = last_ns,
				     .window = { number, first_ns, last_ns, true } };
	return outline;
}

struct outlines outlines_of_reader(struct reader *reader)
{
	struct outlines outlines = { 0 };
	const struct run_info *run;

	for (size_t i = 0; (run = reader_run(reader, i)); i++) {
		struct outline *outline =
			add_outline(&outlines, (int64_t)i + 1, run->first_ns, run->last_ns);

		outline->id = run_name(&run->run);
		outline->reader = reader;
		outline->run = run;
	}
	return outlines;
}

struct outlines outlines_of_database(struct db *db)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT recording, first_ns, first_ns + duration_ns, run, host FROM recordings ORDER BY 1");
	struct outlines outlines = { 0 };

	while (db_next(db, row)) {
		struct outline *outline = add_outline(&outlines, column_int(row, 0),
						      column_int(row, 1), column_int(row, 2));

		span_copy(span_of(column_text(row, 3)), outline->id.text, sizeof(outline->id.text));
		outline->host = copy_text(span_of(column_text(row, 4)));
		outline->db = db;
	}
	return outlines;
}

void outline_free(struct outline *outline)
{
	free(outline->host);
	free(outline->clock.items);
}

void outlines_free(struct outlines *outlines)
{
	for (size_t i = 0; i < outlines->count; i++)
		outline_free(&outlines->items[i]);
	for (size_t i = 0; i < outlines->missed.count; i++)
		outline_free(&outlines->missed.items[i]);
	free(outlines->items);
	free(outlines->missed.items);
	*outlines = (struct outlines){ 0 };
}

/* Reads the next frame of the run source. A failure to read is left for the replay to report. */
static bool next_run_frame(struct reader *reader, int64_t until_ns, struct frame *frame)
{
	while (reader_next(reader, frame) > 0 && frame->t_ns <= until_ns)
		if (frame->source == SOURCE_RUN)
			return true;
	return false;
}

const char *outline_host(struct outline *outline)
{
	struct frame frame;

	if (outline->host)
		return outline->host;
	/* A host may be renamed as it boots, and the views have its last name. */
	reader_start(outline->reader, outline->run, outline->last_ns - NS_PER_S, INT64_MAX);
	while (!outline->host && next_run_frame(outline->reader, INT64_MAX, &frame))
		for (size_t i = 0; !outline->host && i < frame.count; i++)
			if (frame.records[i].kind == RECORD_FILE &&
			    !strcmp(frame.records[i].name, HOSTNAME))
				outline->host = copy_text(span_trim(frame.records[i].data));
	if (!outline->host)
		outline->host = copy_text(span_of(""));
	return outline->host;
}

/* Finds the reading that the chunk at @t_ns starts with, or the next chunk if that is in a gap. */
static bool look_at_clock(const struct outline *outline, int64_t t_ns,
			  struct clock_reading *reading)
{
	struct frame frame;

	reader_start(outline->reader, outline->run, t_ns, INT64_MAX);
	while (reader_next(outline->reader, &frame) > 0) {
		for (size_t i = 0; frame.source == SOURCE_RUN && i < frame.count; i++)
			if (clock_parse(&frame.records[i], reading))
				return true;
		if (frame.source == SOURCE_RUN || frame.t_ns > t_ns)
			break;
	}
	return false;
}

static void read_clock_between(const struct outline *outline, int64_t from_ns, int64_t to_ns,
			       struct clock_log *log)
{
	struct clock_reading reading;
	struct frame frame;

	reader_start(outline->reader, outline->run, from_ns, to_ns);
	while (next_run_frame(outline->reader, INT64_MAX, &frame))
		for (size_t i = 0; i < frame.count; i++)
			if (clock_parse(&frame.records[i], &reading))
				clock_log_add(log, &reading);
}

static struct clock_rows find_clock(const struct outline *outline)
{
	/* However long a run is, each of its chunks is looked at only a few times. */
	int64_t longest_ns = MAX(LONGEST_STRIDE_NS, (outline->last_ns - outline->first_ns) /
							    (int64_t)(outline->run->chunks + 1));
	int64_t t_ns = outline->first_ns, stride_ns = longest_ns;
	struct clock_log log = { 0 };
	struct clock_reading reading;
	struct clock_rows rows;

	if (look_at_clock(outline, t_ns, &reading))
		clock_log_add(&log, &reading);
	while (t_ns < outline->last_ns) {
		int64_t next_ns = MIN(t_ns + stride_ns, outline->last_ns);
		bool has_stepped = look_at_clock(outline, next_ns, &reading) &&
				   reading.t_ns > log.last_ns - !log.count &&
				   !clock_log_continues(&log, &reading);

		if (has_stepped && next_ns - t_ns > SHORTEST_STRIDE_NS) {
			stride_ns = (next_ns - t_ns) / 2;
			continue;
		}
		if (has_stepped) {
			read_clock_between(outline, t_ns, next_ns, &log);
			clock_log_add(&log, &reading);
		}
		stride_ns = MIN(2 * stride_ns, longest_ns);
		t_ns = next_ns;
	}
	read_clock_between(outline, outline->last_ns - NS_PER_S, outline->last_ns, &log);
	rows = clock_log_rows(&log, outline->first_ns, outline->last_ns);
	free(log.items);
	return rows;
}

const struct clock_rows *outline_clock(struct outline *outline)
{
	if (!outline->has_read_clock && outline->db) {
		sqlite3_stmt *row = db_query(
			outline->db,
			"SELECT t_ns, dt_ns, unix_ns, utc_offset_s FROM clock WHERE recording = ? ORDER BY 1",
			INT(outline->window.recording));

		while (db_next(outline->db, row))
			*APPEND(outline->clock) =
				(struct clock_row){ column_int(row, 0), column_int(row, 1),
						    column_int(row, 2), column_int(row, 3) };
	} else if (!outline->has_read_clock) {
		outline->clock = find_clock(outline);
	}
	outline->has_read_clock = true;
	return &outline->clock;
}

struct time_span outline_span(const struct outline *outline)
{
	const struct window *window = &outline->window;

	return (struct time_span){ window->from_ns > outline->first_ns ? window->from_ns
								       : TIME_START,
				   window->to_ns < outline->last_ns ? window->to_ns : TIME_END };
}
