/* The log's model dates each recorded line, stores it, and passes it on to incidents.c. */
#include "analyze/replay/slow.h"
#include "analyze/sources/log/incidents.h"
#include "analyze/sources/log/totals.h"

struct log_import {
	struct incidents incidents;
	int64_t frame_ns;	 /* the time of the previous frame */
	int64_t lost, in_storms; /* the recorder's totals in that frame */
	/* The lines that storms have cost in the present minute of the run. */
	struct {
		int64_t from_ns, to_ns, lines;
	} storm;
	struct buffer device, text;
};

/* A time of the kernel's clock as a time of the run. The two clocks can drift seconds apart. */
static int64_t by_kernel_clock(const struct import *import, const struct kmsg_line *line)
{
	const struct entry *clock = snapshot_get(import->run, "clock");
	int64_t monotonic_ns =
		clock ? (int64_t)words_get(buffer_span(&clock->data), CLOCK_WORD_MONOTONIC_NS) : -1;

	if (!time_is_valid(monotonic_ns))
		return line->time_ns - import->start_ns;
	return line->time_ns - monotonic_ns + clock->time_ns;
}

/*
 * The recorder reads a line as it comes, so the time of the read is the best there is. The kernel's
 * clock only spaces out the lines of one read, the last of which was printed at @last_ns. But if
 * the recorder was held up, as when memory runs out, that clock is the better one.
 */
static int64_t live_time(const struct log_import *log, const struct import *import,
			 const struct record *record, const struct kmsg_line *line, int64_t last_ns)
{
	int64_t read_ns = record->time_ns, own_ns = by_kernel_clock(import, line);
	bool held_up = read_ns - log->frame_ns > MAX(import->interval_ns, NS_PER_S) / 2 * 3;

	if (held_up && own_ns > log->frame_ns && own_ns < read_ns)
		return own_ns;
	return MAX(read_ns - MAX(last_ns - line->time_ns, 0), MIN(log->frame_ns, read_ns));
}

static void store_line(struct log_import *log, struct import *import, struct logged *logged)
{
	bool matched = log_message_find(logged->line.text, &logged->match);
	struct span slot = matched ? logged->match.pci_slot : span_of("");

	buffer_set(&log->device, slot.size ? slot : kmsg_device(&logged->line));
	buffer_printf(&log->device, "%s", slot.size ? ".0" : "");
	logged->device = buffer_span(&log->device);
	buffer_clear(&log->text);
	kmsg_unescape(&log->text, logged->line.text);
	db_run(import->db,
	       "INSERT INTO stored_kernel_messages (recording, t_ns, dt_ns, before_ns, sequence, level,"
	       " device, text) VALUES (?, ?, 0, ?, ?, ?, nullif(?, ''), ?)",
	       INT(import->recording), INT(logged->t_ns), INT(logged->before_ns),
	       INT(logged->line.sequence), INT(logged->line.level), SPAN(logged->device),
	       SPAN(buffer_span(&log->text)));
	if (matched)
		incidents_add(&log->incidents, import, logged);
}

static void read_lines(struct log_import *log, struct import *import, const struct record *record,
		       bool earlier)
{
	struct logged logged = { .t_ns = MAX(record->time_ns, import->first_ns),
				 .before_ns = UNKNOWN };
	int64_t last_ns = 0;

	for (struct span rest = record->data; kmsg_next(&rest, &logged.line);)
		last_ns = logged.line.time_ns;
	for (struct span rest = record->data; kmsg_next(&rest, &logged.line);) {
		if (!logged.line.from_kernel)
			continue;
		if (earlier)
			logged.before_ns =
				logged.t_ns - MIN(by_kernel_clock(import, &logged.line), -1);
		else
			logged.t_ns = live_time(log, import, record, &logged.line, last_ns);
		store_line(log, import, &logged);
	}
	if (earlier)
		incidents_close(&log->incidents, import);
}

static void end_storm(struct log_import *log, struct import *import)
{
	if (log->storm.lines)
		import_problem(import, SOURCE_LOG, "storm", log->storm.from_ns,
			       log->storm.to_ns - log->storm.from_ns,
			       "The kernel repeated itself, and %lld line%s like those that were "
			       "recorded went unrecorded. The system's journal may have them.",
			       PLURAL_ARGS(log->storm.lines));
	log->storm.lines = 0;
}

static void note_storm(struct log_import *log, struct import *import, int64_t now_ns, int64_t lines)
{
	if (log->storm.from_ns / NS_PER_MINUTE != log->frame_ns / NS_PER_MINUTE)
		end_storm(log, import);
	if (!log->storm.lines)
		log->storm.from_ns = log->frame_ns;
	log->storm.to_ns = now_ns;
	log->storm.lines += lines;
}

static void note_loss(const struct log_import *log, struct import *import, int64_t now_ns)
{
	db_run(import->db,
	       "INSERT INTO stored_log_losses (recording, t_ns, dt_ns) VALUES (?, ?, ?)",
	       INT(import->recording), INT(log->frame_ns), INT(now_ns - log->frame_ns));
}

/* The rise of one of the totals in the note of skipped lines. */
static int64_t rise(const struct step *step, const char *key, int64_t *total)
{
	struct span text;
	int64_t before = *total, now;

	if (!span_field(snapshot_data(step->snapshot, RECORD_NOTE, KMSG_SKIPPED), key, &text) ||
	    span_to_i64(text, &now) < 0 || now < before)
		return 0;
	*total = now;
	return step->carried ? 0 : now - before;
}

static void read_skipped(struct log_import *log, struct import *import, const struct step *step)
{
	struct span error = snapshot_data(step->snapshot, RECORD_ERROR, KMSG_NEW);
	int64_t lost = rise(step, "lost", &log->lost);
	int64_t in_storms = rise(step, "storm", &log->in_storms);
	int64_t dt_ns = step->now_ns - log->frame_ns;

	if (in_storms)
		note_storm(log, import, step->now_ns, in_storms);
	if (lost)
		import_problem(
			import, SOURCE_LOG, "lost", log->frame_ns, dt_ns,
			"The kernel overwrote %lld line%s of its log before the recorder read "
			"them. A larger log_buf_len on its command line prevents that.",
			PLURAL_ARGS(lost));
	if (error.data)
		import_problem(import, SOURCE_LOG, "lost", log->frame_ns, dt_ns,
			       "/dev/kmsg could not be read: %s.",
			       strerror((int)words_get(error, 0)));
	if (lost || error.data)
		note_loss(log, import, step->now_ns);
}

static int log_start(void *state, struct import *import UNUSED)
{
	((struct log_import *)state)->frame_ns = UNKNOWN;
	return 0;
}

static int log_step(void *state, struct import *import, const struct step *step)
{
	struct log_import *log = state;

	if (log->frame_ns == UNKNOWN || step->carried)
		log->frame_ns = step->now_ns;
	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;
		bool earlier = !strcmp(record->name, KMSG_EARLIER);

		if (record->kind == RECORD_FILE && step->readings[i].changed &&
		    (earlier || !strcmp(record->name, KMSG_NEW)))
			read_lines(log, import, record, earlier);
	}
	read_skipped(log, import, step);
	log->frame_ns = step->now_ns;
	return 0;
}

/* This must precede any cut, which may part a counted OOM kill from its line in the log. */
static const char drop_told_counts[] =
	"DELETE FROM stored_kernel_events AS e WHERE recording = ?1 AND basis = 'counter' AND EXISTS ("
	" SELECT 1 FROM stored_kernel_events told WHERE told.recording = ?1 AND told.kind = e.kind"
	" AND told.basis = 'log' AND told.before_ns IS NULL"
	" AND told.t_ns BETWEEN e.t_ns - ?2 AND e.t_ns + e.dt_ns + ?2)";

static int log_finish(void *state, struct import *import)
{
	struct log_import *log = state;

	incidents_close(&log->incidents, import);
	end_storm(log, import);
	db_run(import->db, drop_told_counts, INT(import->recording), INT(NS_PER_S));
	return 0;
}

void log_summarize(struct import *import)
{
	struct value recording = INT(import->recording);
	int64_t known_ns, faults;

	known_ns = db_int(
		import->db,
		"SELECT (SELECT total(dt_ns) FROM stored_samples WHERE recording = ?1"
		" AND source = ?2) - total(dt_ns) FROM stored_log_losses WHERE recording = ?1",
		recording, INT(SOURCE_LOG));
	faults = db_int(
		import->db,
		"SELECT count(*) FROM kernel_events WHERE recording = ? AND fault AND NOT earlier",
		recording);
	summary_put(import, 0, "kernel", "kernel_faults", (double)faults, "events",
		    slow_coverage(import, SOURCE_LOG, known_ns));
}

static void log_free(void *state)
{
	struct log_import *log = state;

	incidents_free(&log->incidents);
	buffer_free(&log->device);
	buffer_free(&log->text);
}

const struct model log_model = {
	.is_slow = true,
	.size = sizeof(struct log_import),
	.start = log_start,
	.step = log_step,
	.finish = log_finish,
	.free = log_free,
};
