/*
 * The ledger's lines are:
 *
 *   # ledger CLOCK_NS HOST_HASH NEWEST_RUN
 *   # run ID SETTLED_NS LAST_NS
 *   # metric NAME FLOOR_NS SHOWN_NS
 *   # series VALUE SETTLED SEEN_NS LABELS         of the metric above it
 *   # end CHECKSUM
 *
 * An edited line could count work twice, or put a label in the output for which node_exporter would
 * refuse all of it. So the checksum covers all lines before it, apart from the blanks around them.
 */
#include "analyze/export/prometheus/file.h"

#include "analyze/db/sqlite.h"
#include "analyze/print/text.h"
#include "analyze/spans/time_set.h"
#include "format/base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LEDGER_START "# ledger "

static bool needs_no_escape(const char *text)
{
	while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
		text++;
	return !*text;
}

/* The format has an escape only for a line feed, so other control characters become \xNN. */
static void add_escaped(struct buffer *labels, struct span rest)
{
	struct buffer safe = { 0 };
	struct span line;

	for (bool more = true; more;) {
		more = span_cut(&rest, '\n', &line);
		buffer_clear(&safe);
		escape_terminal(&safe, line);
		for (const char *c = buffer_text(&safe); *c; c++)
			buffer_printf(labels, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
		buffer_printf(labels, "%s", more ? "\\n" : "");
	}
	buffer_free(&safe);
}

void file_add_label(struct buffer *labels, const char *name, const char *value)
{
	if (labels->size)
		buffer_add(labels, ",", 1);
	buffer_add(labels, name, strlen(name));
	buffer_add(labels, "=\"", 2);
	if (needs_no_escape(value))
		buffer_add(labels, value, strlen(value));
	else
		add_escaped(labels, span_of(value));
	buffer_add(labels, "\"", 1);
}

static void write_header(FILE *file, const char *name, bool is_counter, const char *help)
{
	fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		is_counter ? "counter" : "gauge");
}

static void write_single(FILE *file, const char *name, bool is_counter, const char *help,
			 double value)
{
	write_header(file, name, is_counter, help);
	fprintf(file, "%s %s\n", name, real_text(value).text);
}

static void write_family(FILE *file, const struct family *family)
{
	const struct prometheus_metric *metric = family->metric;
	size_t shown = 0;

	for (size_t i = 0; i < family->series.count; i++) {
		const struct time_series *series = family->series.items[i];

		if (!family_shows(family, series))
			continue;
		if (!shown++)
			write_header(file, metric->name, metric->type == PROMETHEUS_COUNTER,
				     metric->help);
		fputs(metric->name, file);
		if (*series->labels)
			fprintf(file, "{%s}", series->labels);
		fprintf(file, " %s\n", real_text(series->value / (metric->per_unit ?: 1)).text);
	}
}

static void add_remembered(struct buffer *lines, const struct family *family)
{
	size_t written = 0;

	for (size_t i = 0; i < family->series.count; i++) {
		const struct time_series *series = family->series.items[i];

		if (family->metric->type != PROMETHEUS_COUNTER && !series->is_held)
			continue;
		if (!written++)
			buffer_printf(lines, "# metric %s %" PRId64 " %" PRId64 "\n",
				      family->metric->name, family->floor_ns, family->shown_ns);
		buffer_printf(lines, "# series %s %s %" PRId64 " %s\n",
			      real_text(series->value).text, real_text(series->settled).text,
			      series->seen_ns, series->labels);
	}
}

static uint64_t checksum_with(uint64_t checksum, struct span line)
{
	line = span_trim(line);
	return line.size ? hash_bytes(line, checksum) : checksum;
}

static void write_ledger(FILE *file, const struct ledger *ledger)
{
	struct buffer lines = { 0 };
	uint64_t checksum = 0;

	buffer_printf(&lines, LEDGER_START "%" PRId64 " %" PRIx64 " %s\n", ledger->clock_ns,
		      ledger->host_hash, ledger->newest.text);
	for (size_t i = 0; i < ledger->runs.count; i++)
		buffer_printf(&lines, "# run %s %" PRId64 " %" PRId64 "\n",
			      ledger->runs.items[i].id.text, ledger->runs.items[i].settled_ns,
			      ledger->runs.items[i].last_ns);
	for (size_t i = 0; i < ledger->families.count; i++)
		add_remembered(&lines, &ledger->families.items[i]);
	need_memory(!lines.failed);
	for (struct span rest = buffer_span(&lines), line; span_cut(&rest, '\n', &line);)
		checksum = checksum_with(checksum, line);
	fprintf(file,
		"\n# The next export continues from the lines below. Do not edit them.\n%s# end %" PRIx64
		"\n",
		buffer_text(&lines), checksum);
	buffer_free(&lines);
}

void file_write(FILE *file, const struct ledger *ledger, const struct recorder_status *status)
{
	fputs(PROMETHEUS_SIGNATURE "\n", file);
	write_single(file, "pcrec_recorder_up", false,
		     "1 if a recorder is seen to be writing the input, else 0.",
		     status->is_recording && !status->is_stale);
	if (status->last_sample_unix_ns != UNKNOWN) {
		int64_t unix_ms = status->last_sample_unix_ns / NS_PER_MS;

		write_single(file, "pcrec_last_sample_timestamp_seconds", false,
			     "When the last sample was taken, by the device's clock.",
			     (double)unix_ms / 1000);
	}
	write_single(file, "pcrec_recorded_seconds_total", true,
		     "The time that the other counters cover.", (double)ledger->clock_ns / 1e9);
	for (size_t i = 0; i < ledger->families.count; i++)
		if (!status->is_stale || ledger->families.items[i].metric->type == PROMETHEUS_FLAG)
			write_family(file, &ledger->families.items[i]);
	write_ledger(file, ledger);
}

static bool next_time(struct span *line, int64_t *ns)
{
	struct span word;

	return span_next_word(line, &word) && span_to_i64(word, ns) >= 0 && *ns >= TIME_START &&
	       *ns <= TIME_END;
}

static bool next_amount(struct span *line, double *amount)
{
	struct span word;

	return span_next_word(line, &word) && span_to_double(word, amount) >= 0 &&
	       isfinite(*amount);
}

static bool read_head(struct ledger *ledger, struct span line)
{
	struct span hash;

	return next_time(&line, &ledger->clock_ns) && span_next_word(&line, &hash) &&
	       span_to_u64(hash, 16, &ledger->host_hash) >= 0 &&
	       span_copy(span_trim(line), ledger->newest.text, sizeof(ledger->newest.text));
}

static bool read_run(struct counted_run *run, struct span line)
{
	struct span id;

	return span_next_word(&line, &id) && span_copy(id, run->id.text, sizeof(run->id.text)) &&
	       next_time(&line, &run->settled_ns) && next_time(&line, &run->last_ns);
}

/* A metric that this release does not have gives NULL, and its series are dropped. */
static bool read_family(struct ledger *ledger, struct span line, struct family **family)
{
	struct span name;

	if (!span_next_word(&line, &name))
		return false;
	*family = ledger_family(ledger, name);
	return !*family ||
	       (next_time(&line, &(*family)->floor_ns) && next_time(&line, &(*family)->shown_ns));
}

static bool read_series(struct family *family, struct span line)
{
	struct time_series found = { 0 }, *series;

	if (!next_amount(&line, &found.value) || !next_amount(&line, &found.settled) ||
	    !next_time(&line, &found.seen_ns) || memchr(line.data, 0, line.size))
		return false;
	series = family_add(family, span_trim(line));
	found.labels = series->labels;
	found.is_held = family->metric->type == PROMETHEUS_FLAG;
	*series = found;
	return true;
}

static bool read_line(struct ledger *ledger, struct span line, struct family **family)
{
	if (span_eat(&line, LEDGER_START))
		return read_head(ledger, line);
	if (span_eat(&line, "# run "))
		return read_run(APPEND(ledger->runs), line);
	if (span_eat(&line, "# metric "))
		return read_family(ledger, line, family);
	return !*family || !span_eat(&line, "# series ") || read_series(*family, line);
}

static bool read_ledger(FILE *file, struct ledger *ledger)
{
	bool has_started = false, is_sound = false;
	struct family *family = NULL;
	uint64_t checksum = 0, written;
	char *text = NULL;
	size_t capacity = 0;
	ssize_t size;

	while ((size = getline(&text, &capacity, file)) >= 0) {
		struct span line = span_trim((struct span){ text, size }), rest = line;

		has_started |= span_eat(&rest, LEDGER_START);
		if (!has_started)
			continue;
		if (span_eat(&line, "# end ")) {
			is_sound = span_to_u64(line, 16, &written) >= 0 && written == checksum;
			break;
		}
		if (!read_line(ledger, line, &family))
			break;
		checksum = checksum_with(checksum, line);
	}
	free(text);
	return is_sound;
}

/* Whatever output_open() would replace as an earlier export must count as one here too. */
static bool is_ours(FILE *file)
{
	char head[BUFSIZ];
	size_t size = fread(head, 1, sizeof(head), file);

	return memmem(head, size, PROMETHEUS_SIGNATURE, strlen(PROMETHEUS_SIGNATURE));
}

int file_read(const char *path, struct ledger *ledger)
{
	struct stat status;
	FILE *file;
	int r = 0;

	if (!strcmp(path, "-") || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	file = fopen(path, "re");
	if (!file)
		return -errno;
	if (is_ours(file) && (fseek(file, 0, SEEK_SET) < 0 || !read_ledger(file, ledger)))
		r = -EBADMSG;
	if (ferror(file))
		r = -EIO;
	fclose(file);
	return r;
}
