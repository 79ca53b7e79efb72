/* Identifiers: the names in a recording that may identify a machine, a person or their work. */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/map.h"
#include "format/record.h"

enum identifier_place {
	IS_DATA,  /* the record's data is the name */
	IN_LINES, /* in the data, a name follows each @after, up to the end of the line */
	IS_PATH,  /* the record's name is the name */
	IN_PATH,  /* in the record's name, a name follows @after, up to a slash */
};

struct identifier_list;

/* One kind of name that `pcap-an info` lists, and where a source's records hold it. */
struct identifier {
	int order; /* see module_rows() */
	const char *title;
	const char *records; /* a glob for their names, whose * also matches a slash */
	enum identifier_place place;
	const char *after;
	/* If set, this is given the data in place of @place, and calls identifier_list_add(). */
	void (*find)(struct identifier_list *list, struct span data);
};

/* The names of one kind that were found, in order of first appearance. */
struct identifier_list {
	const struct identifier *kind;
	enum source_id source;
	ARRAY(const char *) names;
	bool more; /* there were too many to keep them all */
	struct map seen;
};

/* What the last search of a record found. */
struct searched_record {
	uint64_t edition;
	bool digits_matter; /* other digits in its data might give other names */
};

struct identifiers {
	ARRAY(struct identifier_list);
	/* By place in the frame, since a source reads its files in the same order each time. */
	ARRAY(struct searched_record) searched[SOURCE_LIMIT];
};

/* Returns an empty list for each kind. */
struct identifiers identifiers_new(void);
void identifiers_find(struct identifiers *identifiers, const struct frame *frame);
void identifier_list_add(struct identifier_list *list, struct span name);
void identifiers_free(struct identifiers *identifiers);
