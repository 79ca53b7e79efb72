#include "analyze/privacy/identifiers.h"

#include "analyze/module.h"
#include "format/edition.h"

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

/* Returns whether a record that differs only in the digits of its data might have other names. */
static bool find_names(struct identifier_list *list, const struct record *record)
{
	const struct identifier *kind = list->kind;
	bool in_name = kind->place == IN_PATH || kind->place == IS_PATH, found = !kind->after;
	struct span text = in_name ? span_of(record->name) : record->data, name;

	if (!in_name && record_type(record->kind)->payload != PAYLOAD_BYTES)
		return false;
	if (fnmatch(kind->records, record->name, 0))
		return false;
	if (!kind->after)
		(kind->find ?: identifier_list_add)(list, text);
	for (; kind->after && take_after(&text, kind->after, in_name ? '/' : '\n', &name);
	     found = true)
		identifier_list_add(list, name);
	return !in_name && (found || strpbrk(kind->after, "0123456789"));
}

static bool search(struct identifiers *identifiers, unsigned source, const struct record *record)
{
	bool digits_matter = false;

	for (size_t i = 0; i < identifiers->count; i++)
		if (identifiers->items[i].source == source)
			digits_matter |= find_names(&identifiers->items[i], record);
	return digits_matter;
}

void identifiers_find(struct identifiers *identifiers, const struct frame *frame)
{
	while (identifiers->searched[frame->source].count < frame->count)
		*APPEND(identifiers->searched[frame->source]) = (struct searched_record){ 0 };
	for (size_t i = 0; i < frame->count; i++) {
		struct searched_record *last = &identifiers->searched[frame->source].items[i];
		const struct record *record = &frame->records[i];

		if (!editions_share_shape(last->edition, record->edition) ||
		    (last->digits_matter && last->edition != record->edition))
			last->digits_matter = search(identifiers, frame->source, record);
		last->edition = record->edition;
	}
}

void identifiers_free(struct identifiers *identifiers)
{
	for (size_t i = 0; i < identifiers->count; i++) {
		map_free(&identifiers->items[i].seen, free);
		free(identifiers->items[i].names.items);
	}
	for (size_t i = 0; i < SOURCE_LIMIT; i++)
		free(identifiers->searched[i].items);
	free(identifiers->items);
}
