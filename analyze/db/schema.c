#include "analyze/db/schema.h"

#include "analyze/db/query.h"
#include "analyze/module.h"

#include <assert.h>

/* Reads the type and the names from the first words of @object->sql. */
static void parse_head(struct schema_object *object)
{
	struct span rest = object->sql, word;

	span_next_word(&rest, &word);
	if (!span_is(word, "CREATE")) {
		assert(object->type == SCHEMA_TABLE);
		object->type = SCHEMA_FILLING;
		return;
	}
	span_next_word(&rest, &word);
	object->type = span_is(word, "TABLE")  ? SCHEMA_TABLE
		       : span_is(word, "VIEW") ? SCHEMA_VIEW
					       : SCHEMA_INDEX;
	assert(object->type != SCHEMA_INDEX || span_is(word, "INDEX"));
	span_next_word(&rest, &word);
	span_copy(word, object->name, sizeof(object->name));
	if (object->type == SCHEMA_INDEX) {
		span_next_word(&rest, &word); /* ON */
		span_next_word(&rest, &word);
	}
	span_copy(word, object->table, sizeof(object->table));
}

bool schema_next(struct schema_object *object)
{
	const char *start =
		object->sql.data ? object->sql.data + object->sql.size : modules[0]->schema;
	const char *end;

	while (!start || !*(start = sql_skip_blanks(start))) {
		if (++object->source == SOURCE_KNOWN)
			return false;
		start = modules[object->source]->schema;
	}
	for (end = start; *end && *end != ';';)
		end += sql_token_size(end);
	object->sql = (struct span){ start, end - start };
	parse_head(object);
	return true;
}
