/*
 * Keeps a client's last fdinfo, so that only the lines that change have to be parsed again. From
 * one sample to the next that is usually a counter or two among dozens of lines.
 *
 * The owner *loads* a text, which parses all of it, and gives each line a target: the place where
 * it keeps that line's value. After that it tries to *patch* with each new text, which lists only
 * the lines whose value changed. If anything else differs, the patch fails and it loads again.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/gpu/fdinfo.h"

struct fdinfo_line {
	size_t size;	 /* including the line break */
	size_t key_size; /* including the colon */
	enum fdinfo_kind kind;
	bool valid;
	void *target; /* set by the owner. If a line without one changes, the patch fails */
};

struct fdinfo_change {
	struct fdinfo_line *line;
	struct fdinfo_field field; /* points into the text that the caller gave */
};

/* Starts as { 0 }. */
struct fdinfo_cache {
	struct buffer text;
	ARRAY(struct fdinfo_line) lines;
	ARRAY(struct fdinfo_change) changes; /* the result of the last load or patch */
	/* The lines before the last patch's first change. They are likely to stay the same again.
	 */
	size_t quiet_lines, quiet_size;
};

/* Parses all of @text, and lists each of its fields in @changes. */
void fdinfo_cache_load(struct fdinfo_cache *cache, struct span text);
/*
 * If @text differs from the last one only in the values of lines that have a target, lists those
 * lines in @changes. Their fields have no key or name. Otherwise empties the cache and returns
 * false.
 */
bool fdinfo_cache_patch(struct fdinfo_cache *cache, struct span text);
void fdinfo_cache_free(struct fdinfo_cache *cache);
