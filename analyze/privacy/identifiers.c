#include "analyze/privacy/identifiers.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#define MAX_NAME_SIZE 200

enum place {
	IN_DATA,
	IN_LINES, /* in each line of the data that has @after, the rest of the line */
	IN_PATH,  /* the part of the record's name that follows @after, up to a slash */
	IS_PATH,
};

static const struct telltale {
	const char *title;
	enum source_id source;
	const char *pattern; /* of record names */
	enum place place;
	const char *after;
} kinds[] = {
	{ "GPUs", SOURCE_GPU, "/sys/dev/char/*/device", IN_LINES, "../../../" },
	{ "processes", SOURCE_GPU, "/proc/*/comm", IN_DATA },
	{ "cgroups", SOURCE_GPU, "/proc/*/cgroup", IN_LINES, ":/" },
	{ "client names", SOURCE_GPU, "/proc/*/fdinfo/*", IN_LINES, "drm-client-name:" },
	{ "PCI vendors", SOURCE_PCIE, "/sys/bus/pci/devices/*/vendor", IN_DATA },
	{ "PCI slots", SOURCE_PCIE, "/sys/bus/pci/slots/*", IN_PATH, "/slots/" },
	{ "PCI drivers", SOURCE_PCIE, "/sys/bus/pci/devices/*/driver", IN_LINES, "/drivers/" },
	{ "interfaces", SOURCE_PCIE, "*/net/*", IN_PATH, "/net/" },
	{ "events", SOURCE_PMU, "group/*", IN_LINES, " text=" },
	{ "file names", SOURCE_FILES, "/*", IS_PATH },
	{ "marks", SOURCE_RUN, "phase", IN_DATA },
};

_Static_assert(COUNT_OF(kinds) == TELLTALE_KINDS, "one list for each row");

const char *telltale_title(size_t kind)
{
	return kinds[kind].title;
}

static int add_name(struct telltale_list *list, struct span name)
{
	char *copy;

	name = span_trim(name);
	name.size = MIN(name.size, MAX_NAME_SIZE);
	if (!name.size || map_get(&list->seen, name))
		return 0;
	list->more = list->count == TELLTALE_MAX_NAMES;
	if (list->more)
		return 0;
	copy = span_dup(name);
	if (!copy || map_put(&list->seen, (struct span){ copy, name.size }, copy) < 0) {
		free(copy);
		return -ENOMEM;
	}
	list->names[list->count++] = copy;
	return 0;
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

static int find(struct telltale_list *list, const struct telltale *kind,
		const struct record *record)
{
	bool in_name = kind->place == IN_PATH || kind->place == IS_PATH;
	struct span text = in_name ? span_of(record->name) : record->data, name;
	int r = 0;

	if (!in_name && record_type(record->kind)->payload != PAYLOAD_BYTES)
		return 0;
	if (!kind->after)
		return fnmatch(kind->pattern, record->name, 0) ? 0 : add_name(list, text);
	while (r >= 0 && take_after(&text, kind->after, in_name ? '/' : '\n', &name) &&
	       !fnmatch(kind->pattern, record->name, 0))
		r = add_name(list, name);
	return r;
}

int telltales_find(struct telltales *telltales, unsigned source, const struct record *record)
{
	int r = 0;

	for (size_t i = 0; i < COUNT_OF(kinds) && r >= 0; i++)
		if (kinds[i].source == source)
			r = find(&telltales->kinds[i], &kinds[i], record);
	return r;
}

void telltales_free(struct telltales *telltales)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		map_free(&telltales->kinds[i].seen, free);
}
