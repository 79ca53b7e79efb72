/*
 * Remembers what a rewrite made of each line of a text, so that only the lines that change have to
 * be rewritten again. In an fdinfo, that is usually a counter or two among dozens of lines.
 */
#pragma once

#include "analyze/privacy/rewrite.h"
#include "format/base/array.h"

struct line_sizes {
	size_t original, copy; /* each with its line break; a copy of 0 bytes was left out */
};

/* Starts as { 0 }. Free its items. */
struct line_cache {
	ARRAY(struct line_sizes);
};

/*
 * Appends to rewriter->out what @of_line makes of @text. In the last call with this @cache, the
 * text was @original and the result was @copy; in the first, both are empty.
 */
void line_cache_rewrite(struct line_cache *cache, struct rewriter *rewriter, rewrite *of_line,
			struct span text, struct span original, struct span copy);
