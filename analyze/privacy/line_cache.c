#include "analyze/privacy/line_cache.h"

#include "analyze/base/memory.h"
#include "format/base/compare.h"

void line_cache_rewrite(struct line_cache *cache, struct rewriter *rewriter, rewrite *of_line,
			struct span text, struct span original, struct span copy)
{
	size_t i = 0;

	/* Each round copies the lines that are as they were, and rewrites the one after them. */
	for (; text.size; i++) {
		size_t same = span_common_prefix(original, text), skipped = 0, copied = 0, before;
		struct span whole, line;

		/* What follows a line must be the same too, or the line may have become longer. */
		same += same == original.size && same == text.size;
		for (; i < cache->count && skipped + cache->items[i].original < same; i++) {
			skipped += cache->items[i].original;
			copied += cache->items[i].copy;
		}
		buffer_add(&rewriter->out, copy.data, copied);
		span_skip(&text, skipped);
		whole = text;
		if (!span_next_line(&text, &line))
			break;
		whole.size -= text.size;
		if (i == cache->count)
			*APPEND(*cache) = (struct line_sizes){ 0 };
		span_skip(&original, skipped + cache->items[i].original);
		span_skip(&copy, copied + cache->items[i].copy);
		before = rewriter->out.size;
		of_line(rewriter, whole);
		cache->items[i] = (struct line_sizes){ whole.size, rewriter->out.size - before };
	}
	cache->count = i;
}
