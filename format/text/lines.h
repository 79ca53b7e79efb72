/*
 * Reads a text file line by line, skipping empty lines and comments. It accepts LF, CRLF and CR,
 * byte order marks, and no-break spaces in place of spaces.
 */
#pragma once

#include "format/base/buffer.h"

#include <stdio.h>

/* Starts as { file }. */
struct lines {
	FILE *file;
	size_t number; /* of the last line read */
	struct buffer text;
};

/*
 * Returns 1 and the next line that is neither empty nor a comment, without the blanks around it;
 * 0 at the end; -E2BIG past TEXT_MAX_LINE; or another negative errno.
 */
int lines_next(struct lines *lines, struct span *line);
void lines_free(struct lines *lines);
