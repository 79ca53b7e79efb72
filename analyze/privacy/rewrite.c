#include "analyze/privacy/rewrite.h"

#include "analyze/base/memory.h"

#include <stdlib.h>

struct alias {
	size_t number;
	char name[];
};

static void free_aliases(void *aliases)
{
	map_free(aliases, free);
	free(aliases);
}

void rewriter_free(struct rewriter *rewriter)
{
	map_free(&rewriter->alias_classes, free_aliases);
	buffer_free(&rewriter->out);
}

void rewrite_unchanged(struct rewriter *rewriter, struct span text)
{
	buffer_add(&rewriter->out, text.data, text.size);
}

void rewrite_add(struct rewriter *rewriter, const char *text)
{
	rewrite_unchanged(rewriter, span_of(text));
}

void rewrite_alias(struct rewriter *rewriter, const char *class, struct span name)
{
	struct map *aliases = map_get(&rewriter->alias_classes, span_of(class));
	struct alias *alias;

	if (!name.size)
		return;
	if (!aliases) {
		aliases = allocate(sizeof(*aliases));
		map_put(&rewriter->alias_classes, span_of(class), aliases);
	}
	alias = map_get(aliases, name);
	if (!alias) {
		alias = allocate(sizeof(*alias) + name.size);
		alias->number = aliases->count + 1;
		name.data = memcpy(alias->name, name.data, name.size);
		map_put(aliases, name, alias);
	}
	buffer_printf(&rewriter->out, "%s%zu", class, alias->number);
}

void rewrite_up_to(struct rewriter *rewriter, struct span *rest, struct span part)
{
	size_t before = part.data - rest->data;

	buffer_add(&rewriter->out, rest->data, before);
	span_skip(rest, before + part.size);
}

void rewrite_lines(struct rewriter *rewriter, struct span text, const char *const *starts)
{
	struct span line;

	while (span_next_line(&text, &line)) {
		const char *const *start = starts;
		struct span rest = line;

		while (*start && !span_eat(&rest, *start))
			start++;
		if (*start)
			buffer_printf(&rewriter->out, "%.*s\n", SPAN_ARGS(line));
	}
}
