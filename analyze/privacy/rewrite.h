/* The tools with which a module copies a recorded text, keeping its figures and losing its names.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/map.h"

/* Starts as { 0 }. */
struct rewriter {
	struct map alias_classes;
	struct buffer out;
};

void rewriter_free(struct rewriter *rewriter);

/* Appends its version of @text to rewriter->out. */
typedef void rewrite(struct rewriter *rewriter, struct span text);

rewrite rewrite_unchanged;
/* Appends @text itself. */
void rewrite_add(struct rewriter *rewriter, const char *text);
/*
 * Appends the alias of @name: @class, which is a string constant such as "process", and a number.
 * Names are numbered within their class as they first appear. An empty name stays empty.
 */
void rewrite_alias(struct rewriter *rewriter, const char *class, struct span name);
/* Appends @rest up to @part, which lies within it, and moves @rest past that part. */
void rewrite_up_to(struct rewriter *rewriter, struct span *rest, struct span part);
/* Appends the lines that start with one of @starts, which ends with NULL. */
void rewrite_lines(struct rewriter *rewriter, struct span text, const char *const *starts);
