/* What a recording holds, from its records alone: no model runs. */
#include "analyze/base/message.h"
#include "analyze/base/wall_time.h"
#include "analyze/input/input.h"
#include "analyze/input/window.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/run.h"
#include "format/base/escape.h"

#include <errno.h>
#include <stdio.h>

#define TITLE_WIDTH 12
#define LIST_WIDTH 65

struct source_count {
	int64_t samples, records, bytes;
};

struct info {
	struct snapshot run;
	int64_t unix_ns, utc_offset_s; /* the start of the run, by the latest clock record */
	struct source_count sources[SOURCE_LIMIT];
	int64_t unknown_records;
	struct identifiers identifiers;
};

static void count_frame(struct info *info, const struct frame *frame, const struct window *window)
{
	struct source_count *count = &info->sources[frame->source];
	bool inside = frame->t_ns >= window->from_ns || window->whole;

	identifiers_find(&info->identifiers, frame);
	count->samples += inside && !(frame->flags & FRAME_BETWEEN);
	for (size_t i = 0; i < frame->count; i++) {
		const struct record *record = &frame->records[i];

		count->records += inside;
		count->bytes += inside ? record->data.size : 0;
		info->unknown_records += record->kind >= RECORD_KNOWN;
		if (frame->source != SOURCE_RUN)
			continue;
		need_memory(snapshot_apply(&info->run, record, NULL) >= 0);
		if (record->kind == RECORD_CLOCK) {
			info->unix_ns = (int64_t)(words_get(record->data, CLOCK_WORD_UNIX_NS) %
						  (2 * TIME_LIMIT_NS)) -
					record->time_ns;
			info->utc_offset_s =
				(int32_t)words_get(record->data, CLOCK_WORD_UTC_OFFSET_S);
		}
	}
}

PRINTF(2) static void print_line(const char *title, const char *format, ...)
{
	struct buffer text = { 0 }, safe = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	escape_terminal(&safe, span_trim(buffer_span(&text)));
	if (safe.size && strlen(title) > TITLE_WIDTH) {
		printf("  %s\n", title);
		title = "";
	}
	if (safe.size)
		printf("  %-*s %s\n", TITLE_WIDTH, title, buffer_text(&safe));
	buffer_free(&text);
	buffer_free(&safe);
}

static void print_source(const struct info *info, unsigned source)
{
	const struct source_count *count = &info->sources[source];
	const char *name = source_name(source);
	struct span status = span_of("");
	int error = name ? run_source_error(&info->run, source, &status) : -1;

	if (!name && count->records)
		print_line("unknown", "%lld record%s of source %u", PLURAL_ARGS(count->records),
			   source);
	else if (name && count->samples)
		print_line(name, "%lld sample%s, %lld record%s, %s raw%s%.*s",
			   PLURAL_ARGS(count->samples), PLURAL_ARGS(count->records),
			   units_size(count->bytes).text, status.size ? ": " : "",
			   SPAN_ARGS(status));
	else if (error > 0)
		print_line(name, "not recorded: %.*s", SPAN_ARGS(status));
}

static void print_names(const struct identifier_list *list)
{
	const char *title = list->kind->title;
	struct buffer line = { 0 };

	for (size_t i = 0; i < list->names.count; i++) {
		if (line.size && line.size + strlen(list->names.items[i]) > LIST_WIDTH) {
			print_line(title, "%s", buffer_text(&line));
			buffer_clear(&line);
			title = "";
		}
		buffer_printf(&line, "%s%s", list->names.items[i],
			      i + 1 < list->names.count ? ", " : "");
	}
	print_line(title, "%s", buffer_text(&line));
	if (list->more)
		print_line("", "and more, which pcap-an dump shows");
	buffer_free(&line);
}

static void print_info(const struct info *info, const struct run_info *run,
		       const struct window *window)
{
	struct span version = run_recorder_field(&info->run, "version");
	int64_t interval_ns;

	print_line("host", "%.*s", SPAN_ARGS(run_kernel_file(&info->run, "hostname")));
	print_line("kernel", "%.*s %.*s", SPAN_ARGS(run_kernel_file(&info->run, "osrelease")),
		   SPAN_ARGS(run_recorder_field(&info->run, "arch")));
	print_line("boot id", "%.*s", SPAN_ARGS(run_kernel_file(&info->run, "random/boot_id")));
	print_line("span", "%s, from %s to %s of the run",
		   units_time(window->to_ns - window->from_ns).text,
		   units_exact_time(window->from_ns).text, units_exact_time(window->to_ns).text);
	if (info->unix_ns)
		print_line(
			"wall time", "%s to %s",
			wall_time_label(info->unix_ns + window->from_ns, info->utc_offset_s).text,
			wall_time_label(info->unix_ns + window->to_ns, info->utc_offset_s).text);
	if (span_to_i64(run_recorder_field(&info->run, "interval_ns"), &interval_ns) >= 0)
		print_line("interval", "%s", units_time(interval_ns).text);
	print_line("stored", "%s in %lld chunk%s, format version %d%s%.*s",
		   units_size(run->bytes).text, PLURAL_ARGS(run->chunks), FORMAT_VERSION,
		   version.size ? ", by pcap-rec " : "", SPAN_ARGS(version));
	print_line("state", "%s",
		   run->damaged ? "damaged"
		   : run->ended ? "ended cleanly"
				: "unfinished");
	for (unsigned source = SOURCE_RUN + 1; source < SOURCE_LIMIT; source++)
		print_source(info, source);
	if (info->unknown_records)
		print_line("unknown", "%lld record%s of a kind that this version does not know",
			   PLURAL_ARGS(info->unknown_records));
	for (size_t i = 0; i < info->identifiers.count; i++)
		print_names(&info->identifiers.items[i]);
}

/* Returns 1 if the run had any frames. */
static int describe_run(struct reader *reader, size_t index, struct window window)
{
	const struct run_info *run = reader_run(reader, index);
	struct info info = { .identifiers = identifiers_new() };
	struct frame frame;
	bool any = false;
	int r;

	reader_start(reader, run, window.from_ns, window.to_ns);
	while ((r = input_next(reader, run, &frame)) > 0) {
		any = true;
		if (frame.t_ns <= window.to_ns)
			count_frame(&info, &frame, &window);
	}
	if (r >= 0 && any) {
		printf("Run %zu: %s\n", index + 1, run_name(&run->run).text);
		print_info(&info, run, &window);
	}
	snapshot_free(&info.run);
	identifiers_free(&info.identifiers);
	return r < 0 ? r : any;
}

int command_info(const struct arguments *arguments)
{
	struct reader *reader = input_open(&arguments->inputs);
	struct outlines runs = reader ? outlines_of_reader(reader) : (struct outlines){ 0 };
	int r = reader ? windows_choose(&runs, arguments, ANY_RUNS) : -EINVAL, status;
	bool any = false;

	for (size_t i = 0; r >= 0 && i < runs.count; i++) {
		r = describe_run(reader, runs.items[i].window.recording - 1, runs.items[i].window);
		any |= r > 0;
	}
	outlines_free(&runs);
	if (r >= 0 && !any)
		r = fail(-ENODATA, "no sample can be read; pcap-an verify says why");
	status = r < 0 ? STATUS_UNUSABLE : input_verdict(reader);
	reader_free(reader);
	return status;
}
