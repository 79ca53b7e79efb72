#include "analyze/privacy/identifiers.h"

#include "analyze/module.h"

#include <fnmatch.h>
#include <stdlib.h>

#define MAX_NAMES 500
#define MAX_NAME_SIZE 200

struct identifiers identifiers_new(void)
{
	struct module_rows kinds = MODULE_ROWS(identifiers);
	struct identifiers identifiers = { 0 };

	for (size_t i = 0; i < kinds.count; i++)
		*APPEND(identifiers) =
			(struct identifier_list){ kinds.items[i].row, kinds.items[i].source };
	free(kinds.items);
	return identifiers;
}

void identifier_list_add(struct identifier_list *list, struct span name)
{
	char *copy;

	name = span_trim(name);
	name.size = MIN(name.size, MAX_NAME_SIZE);
	if (!name.size || map_get(&list->seen, name))
		return;
	list->more = list->names.count == MAX_NAMES;
	if (list->more)
		return;
	copy = copy_text(name);
	map_put(&list->seen, (struct span){ copy, name.size }, copy);
	*APPEND(list->names) = copy;
}

/* Moves @text past the next @after, and takes what follows it up to @end. */
static bool take_after(struct span *text, const char *after, char end, struct span *name)
{
	const char *found =
		text->size ? memmem(text->data, text->size, after, strlen(after)) : NULL;

	if (!found)
		return false;
	span_skip(text, found + strlen(after) - text->data);
	span_cut(text, end, name);
	return true;
}

static void find_names(struct identifier_list *list, const struct record *record)
{
	const struct identifier *kind = list->kind;
	bool in_name = kind->place == IN_PATH || kind->place == IS_PATH;
	struct span text = in_name ? span_of(record->name) : record->data, name;

	if (!in_name && record_type(record->kind)->payload != PAYLOAD_BYTES)
		return;
	if (!kind->after && !fnmatch(kind->records, record->name, 0))
		(kind->find ?: identifier_list_add)(list, text);
	while (kind->after && take_after(&text, kind->after, in_name ? '/' : '\n', &name) &&
	       !fnmatch(kind->records, record->name, 0))
		identifier_list_add(list, name);
}

void identifiers_find(struct identifiers *identifiers, unsigned source, const struct record *record)
{
	for (size_t i = 0; i < identifiers->count; i++)
		if (identifiers->items[i].source == source)
			find_names(&identifiers->items[i], record);
}

void identifiers_free(struct identifiers *identifiers)
{
	for (size_t i = 0; i < identifiers->count; i++) {
		map_free(&identifiers->items[i].seen, free);
		free(identifiers->items[i].names.items);
	}
	free(identifiers->items);
}
