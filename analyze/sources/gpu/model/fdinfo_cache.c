#include "analyze/sources/gpu/model/fdinfo_cache.h"

#include "format/base/bytes.h"

#include <errno.h>
#include <stdlib.h>

/* Moves a line out of @rest, which is not empty, and returns whether it is a field. */
static bool take_line(struct span *rest, struct sheet_line *line, struct fdinfo_field *field)
{
	size_t before = rest->size;
	struct span text;

	span_next_line(rest, &text);
	line->size = before - rest->size;
	if (!fdinfo_parse_line(text, field))
		return false;
	line->key_size = (size_t)((const char *)memchr(text.data, ':', text.size) - text.data) + 1;
	line->kind = field->kind;
	line->valid = field->valid;
	return true;
}

int sheet_load(struct sheet *sheet, struct span text)
{
	struct span rest = text, line;
	size_t count = 0;

	sheet->line_count = sheet->change_count = sheet->quiet_lines = sheet->quiet_size = 0;
	while (span_next_line(&rest, &line))
		count++;
	if (array_reserve(sheet->lines, sheet->line_capacity, count) < 0 ||
	    array_reserve(sheet->changes, sheet->change_capacity, count) < 0 ||
	    buffer_set(&sheet->text, text) < 0)
		return -ENOMEM;
	while (text.size) {
		struct sheet_change *change = &sheet->changes[sheet->change_count];

		change->line = &sheet->lines[sheet->line_count++];
		*change->line = (struct sheet_line){ 0 };
		sheet->change_count += take_line(&text, change->line, &change->field);
	}
	return 0;
}

static size_t common_prefix(struct span a, struct span b)
{
	size_t same = 0, limit = MIN(a.size, b.size);

	for (; same + 8 <= limit; same += 8) {
		uint64_t difference = load_le64(a.data + same) ^ load_le64(b.data + same);

		if (difference)
			return same + (size_t)__builtin_ctzll(difference) / 8;
	}
	while (same < limit && a.data[same] == b.data[same])
		same++;
	return same;
}

static bool find_changes(struct sheet *sheet, struct span old, struct span text)
{
	struct sheet_line *line = sheet->lines, *end = line + sheet->line_count;

	if (text.size < sheet->quiet_size || memcmp(old.data, text.data, sheet->quiet_size))
		sheet->quiet_lines = sheet->quiet_size = 0;
	line += sheet->quiet_lines;
	span_skip(&old, sheet->quiet_size);
	span_skip(&text, sheet->quiet_size);

	for (;; line++) {
		size_t same = common_prefix(old, text), skipped = 0;
		struct sheet_change *change;
		struct span value;

		if (same == old.size && same == text.size)
			return true;
		for (; line < end && line->size <= same - skipped; line++)
			skipped += line->size;
		if (line == end || !line->user || same - skipped < line->key_size)
			return false;
		if (!sheet->change_count) {
			sheet->quiet_lines = (size_t)(line - sheet->lines);
			sheet->quiet_size += skipped;
		}
		span_skip(&old, skipped + line->size);
		span_skip(&text, skipped + line->key_size);
		line->size = line->key_size + text.size;
		if (!span_next_line(&text, &value))
			return false;
		line->size -= text.size;

		change = &sheet->changes[sheet->change_count++];
		change->line = line;
		fdinfo_parse_value(line->kind, value, &change->field);
		if (change->field.valid != line->valid)
			return false;
	}
}

bool sheet_patch(struct sheet *sheet, struct span text)
{
	sheet->change_count = 0;
	if (sheet->line_count && text.size &&
	    find_changes(sheet, buffer_span(&sheet->text), text) &&
	    buffer_set(&sheet->text, text) == 0)
		return true;
	sheet->line_count = sheet->change_count = 0;
	return false;
}

void sheet_free(struct sheet *sheet)
{
	buffer_free(&sheet->text);
	free(sheet->lines);
	free(sheet->changes);
	*sheet = (struct sheet){ 0 };
}
