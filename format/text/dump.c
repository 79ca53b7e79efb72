#include "format/text/dump.h"

#include "format/base/units.h"
#include "format/text/syntax.h"

#include <errno.h>
#include <inttypes.h>

#define NUMBERS_PER_LINE 8
#define SHORT_TEXT 80

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text));
}

void text_dump_run(struct buffer *out, const struct run *run)
{
	buffer_printf(out, "@run %s %s\n", run_name(run).text,
		      units_exact_time(run->start_ns).text);
}

void text_dump_end(struct buffer *out)
{
	add_text(out, "\n@end\n");
}

/* Whether @text can be written without quotes. @blanks allows spaces and tabs inside it. */
static bool is_plain(struct span text, bool blanks)
{
	if (!text.size || strchr("@#\"", text.data[0]) || span_trim(text).size != text.size)
		return false;
	for (size_t i = 0; i < text.size; i++) {
		uint8_t byte = text.data[i];

		if ((byte <= ' ' || byte > '~') && !(blanks && (byte == ' ' || byte == '\t')))
			return false;
	}
	return true;
}

static void add_bytes(struct buffer *out, struct span data, bool takes_lines)
{
	if (!data.size)
		return;
	if (!takes_lines || (data.size <= SHORT_TEXT && !memchr(data.data, '\n', data.size - 1))) {
		add_text(out, " ");
		text_quote(out, data);
		return;
	}
	while (data.size) {
		struct span line;
		bool ended = span_cut(&data, '\n', &line);

		add_text(out, "\n");
		if (ended && is_plain(line, true))
			buffer_add(out, line.data, line.size);
		else
			text_quote(out, (struct span){ line.data, line.size + ended });
	}
}

static void add_numbers(struct buffer *out, struct span data, size_t width, bool is_signed)
{
	size_t count = data.size / width;

	for (size_t i = 0; i < count; i++) {
		const char *at = data.data + i * width;
		uint64_t value = width == 8 ? load_le64(at) : load_le32(at);
		bool negative = is_signed && value > INT64_MAX;

		buffer_printf(out, "%c%s%" PRIu64,
			      count > NUMBERS_PER_LINE && i % NUMBERS_PER_LINE == 0 ? '\n' : ' ',
			      negative ? "-" : "", negative ? -value : value);
	}
	if (data.size % width) {
		span_skip(&data, count * width);
		add_text(out, " ");
		text_quote(out, data);
	}
}

static void add_record(struct buffer *out, const struct record *record, bool same, bool timed)
{
	const struct record_type *type = record_type(record->kind);

	if (type->name)
		buffer_printf(out, "@%s ", same ? "same" : type->name);
	else
		buffer_printf(out, "@kind%u ", record->kind);
	if (is_plain(span_of(record->name), false))
		add_text(out, record->name);
	else
		text_quote(out, span_of(record->name));
	if (timed)
		buffer_printf(out, " at=%s", units_exact_time(record->time_ns).text);
	if (!same && type->payload == PAYLOAD_BYTES)
		add_bytes(out, record->data, record->kind != RECORD_GONE);
	else if (!same)
		add_numbers(out, record->data, type->payload == PAYLOAD_WORDS ? 8 : 4,
			    record->kind == RECORD_CLOCK);
	add_text(out, "\n");
}

static void add_header(struct buffer *out, const struct frame *frame, const struct frame *last)
{
	static const char *const flag_words[] = TEXT_FLAG_WORDS;

	buffer_printf(out, "\n@sample %s ", units_exact_time(frame->t_ns).text);
	if (source_name(frame->source))
		add_text(out, source_name(frame->source));
	else
		buffer_printf(out, "source%u", frame->source);
	for (size_t bit = 0; bit < COUNT_OF(flag_words); bit++)
		if (frame->flags >> bit & 1)
			buffer_printf(out, " %s", flag_words[bit]);
	if (frame->missed != last->missed)
		buffer_printf(out, " missed=%" PRId64, frame->missed);
	if (frame->slept_before_ns != last->slept_before_ns)
		buffer_printf(out, " slept_before=%s",
			      units_exact_time(frame->slept_before_ns).text);
	if (frame->slept_after_ns != last->slept_after_ns)
		buffer_printf(out, " slept_after=%s", units_exact_time(frame->slept_after_ns).text);
	add_text(out, "\n");
}

int text_dump_frame(struct text_dump *dump, struct buffer *out, const struct frame *frame)
{
	struct snapshot *snapshot = &dump->snapshots[frame->source];
	int64_t time_ns = frame->t_ns;

	add_header(out, frame, &dump->last[frame->source]);
	dump->last[frame->source] = *frame;
	if (frame->flags & FRAME_CARRIED)
		snapshot_free(snapshot);
	for (size_t i = 0; i < frame->count; i++) {
		const struct record *record = &frame->records[i];
		struct entry *entry;
		int changed = snapshot_apply(snapshot, record, &entry);

		if (changed < 0)
			return changed;
		add_record(out, record, entry && !changed, record->time_ns != time_ns);
		time_ns = record->time_ns;
	}
	return out->failed ? -ENOMEM : 0;
}

void text_dump_free(struct text_dump *dump)
{
	for (size_t i = 0; i < SOURCE_LIMIT; i++)
		snapshot_free(&dump->snapshots[i]);
}
