/* cut --redact: takes out of frames whatever names a machine, a person or their work. */
#pragma once

#include "analyze/privacy/rewrite.h"
#include "format/record.h"

/*
 * A module lists the records of its source that a redacted recording may hold. The first row that
 * fits a record is used, and a record that fits none is left out. A row also lets through the error
 * and gone records of its names. A source without a list is left out altogether.
 */
struct redact_rule {
	enum record_kind kind;
	/* A glob for the record's name, with ksh's @(a|b) and +(a). Its * does not match a slash.
	 */
	const char *name;
	/* What becomes of the data. With neither of these, it stays as it is. */
	rewrite *rewrite;
	const char *const *lines; /* only lines that start with one of these stay */
	/* What becomes of the name, if it does not stay as it is. */
	rewrite *rename;
	/* If set, this is asked in place of matching @name, which then only marks the row as used.
	 */
	bool (*fits)(const char *name);
	/* @rewrite judges each line alone, so it need only be given the lines that change. */
	bool by_line;
};

#define KEEP_LINES(...) .lines = ((const char *const[]){ __VA_ARGS__, NULL })
#define GLOB_NUMBER "+([0-9])"

struct redactor;

struct redactor *redactor_new(void);
/*
 * Rewrites @frame, whose records then belong to the redactor until the next call. It must be given
 * the frames of the cut in order, starting with each source's carried one. Returns whether to keep
 * the frame.
 */
bool redactor_apply(struct redactor *redactor, struct frame *frame);
void redactor_free(struct redactor *redactor);
