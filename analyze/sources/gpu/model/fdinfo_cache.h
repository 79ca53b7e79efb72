/* A client's last text, kept so that only the lines that change have to be parsed again. */
#pragma once

#include "format/base/buffer.h"
#include "format/gpu/fdinfo.h"

struct sheet_line {
	size_t size;	 /* with its end */
	size_t key_size; /* with its colon */
	enum fdinfo_kind kind;
	bool valid;
	void *user; /* for the sheet's owner. A line without one may not change in a patch */
};

struct sheet_change {
	struct sheet_line *line;
	struct fdinfo_field field; /* points into the text that was given */
};

/* Starts as { 0 }. */
struct sheet {
	struct buffer text;
	struct sheet_line *lines;
	struct sheet_change *changes;
	size_t line_count, line_capacity, change_count, change_capacity;
	/* What came before the first change last time. It seldom changes the next time either. */
	size_t quiet_lines, quiet_size;
};

/* Parses all of @text, and lists each field in @changes. 0 or -ENOMEM. */
int sheet_load(struct sheet *sheet, struct span text);
/*
 * If @text differs from the last only in the values of lines that have a user, lists those in
 * @changes, without key or name. Otherwise returns false, and the sheet is empty.
 */
bool sheet_patch(struct sheet *sheet, struct span text);
void sheet_free(struct sheet *sheet);
