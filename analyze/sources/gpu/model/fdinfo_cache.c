#include "analyze/sources/gpu/model/fdinfo_cache.h"

#include "format/base/compare.h"

#include <stdlib.h>

/* Takes the first line off @rest, which is not empty. Returns whether it is "KEY: VALUE". */
static bool parse_next_line(struct span *rest, struct fdinfo_line *line, struct fdinfo_field *field)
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

void fdinfo_cache_load(struct fdinfo_cache *cache, struct span text)
{
	struct span rest = text, line;
	size_t count = 0;

	/* The changes point to the lines, so the array of lines must not move later. */
	while (span_next_line(&rest, &line))
		count++;
	ARRAY_RESERVE(cache->lines, count);
	ARRAY_RESERVE(cache->changes, count);
	buffer_set(&cache->text, text);
	cache->lines.count = cache->changes.count = cache->quiet_lines = cache->quiet_size = 0;
	while (text.size) {
		struct fdinfo_change *change = &cache->changes.items[cache->changes.count];

		change->line = &cache->lines.items[cache->lines.count++];
		*change->line = (struct fdinfo_line){ 0 };
		cache->changes.count += parse_next_line(&text, change->line, &change->field);
	}
}

/*
 * Each round skips the lines in which @old and @text agree, and parses the value of the first line
 * in which they differ. Returns false if the difference is not in the value of a line with a
 * target.
 */
static bool find_changes(struct fdinfo_cache *cache, struct span old, struct span text)
{
	struct fdinfo_line *line = cache->lines.items, *end = line + cache->lines.count;
	const char *start = text.data;

	if (cache->quiet_size <= text.size && !memcmp(old.data, text.data, cache->quiet_size)) {
		line += cache->quiet_lines;
		span_skip(&old, cache->quiet_size);
		span_skip(&text, cache->quiet_size);
	}
	for (;; line++) {
		size_t same = span_common_prefix(old, text), skipped = 0;
		struct fdinfo_change *change;
		struct span value;

		if (same == old.size && same == text.size)
			return true;
		for (; line < end && line->size <= same - skipped; line++)
			skipped += line->size;
		if (line == end || !line->target || same - skipped < line->key_size)
			return false;
		if (!cache->changes.count) {
			cache->quiet_lines = line - cache->lines.items;
			cache->quiet_size = text.data + skipped - start;
		}
		span_skip(&old, skipped + line->size);
		span_skip(&text, skipped + line->key_size);
		line->size = line->key_size + text.size;
		if (!span_next_line(&text, &value))
			return false;
		line->size -= text.size;

		change = &cache->changes.items[cache->changes.count++];
		change->line = line;
		fdinfo_parse_value(line->kind, value, &change->field);
		if (change->field.valid != line->valid)
			return false;
	}
}

bool fdinfo_cache_patch(struct fdinfo_cache *cache, struct span text)
{
	cache->changes.count = 0;
	if (cache->lines.count && text.size &&
	    find_changes(cache, buffer_span(&cache->text), text)) {
		/* Up to the first change, the cache has the new text already. */
		size_t kept = cache->changes.count ? cache->quiet_size : text.size;

		buffer_resize(&cache->text, kept);
		buffer_add(&cache->text, text.data + kept, text.size - kept);
		return true;
	}
	cache->lines.count = cache->changes.count = 0;
	return false;
}

void fdinfo_cache_free(struct fdinfo_cache *cache)
{
	buffer_free(&cache->text);
	free(cache->lines.items);
	free(cache->changes.items);
	*cache = (struct fdinfo_cache){ 0 };
}
