/*
 * A snapshot is what one source knows about the machine: the latest lasting record of each name
 * (see struct record_type). The recorder and the analyzer each build one from the same records, and
 * run the same parsers on it.
 */
#pragma once

#include "format/base/map.h"
#include "format/record.h"

struct entry {
	unsigned kind;
	struct buffer data;
	int64_t time_ns; /* when it was last read, whether or not it had changed */
	uint64_t edition;
	void *user; /* for the snapshot's owner; starts as NULL */
	struct entry *left, *right;
	size_t priority;
	char name[];
};

/* Starts as { 0 }. */
struct snapshot {
	struct map by_name;
	struct entry *root; /* the entries again, in order of name */
	size_t size;	    /* of all names and data */
};

/*
 * Applies one record: a lasting record is stored, a RECORD_GONE removes its name, and other kinds
 * are ignored. Returns 1 if a kind or data changed, 0 if not, or -ENOMEM. If @stored is not NULL,
 * it is set to the record's entry, or to NULL if the record was not stored.
 */
int snapshot_apply(struct snapshot *snapshot, const struct record *record, struct entry **stored);
/* The same for a lasting record whose @entry the caller has kept, which saves finding it. */
int snapshot_update(struct snapshot *snapshot, struct entry *entry, const struct record *record);
void snapshot_free(struct snapshot *snapshot);

/* An entry stays at its address until its name is gone. */
struct entry *snapshot_get(const struct snapshot *snapshot, const char *name);
/*
 * Looks up the name that @format and its arguments make, as in printf(), and returns its data. The
 * result's .data is NULL if the name is missing or its record is of another kind.
 */
struct span snapshot_data(const struct snapshot *snapshot, unsigned kind, const char *format, ...)
	PRINTF(3);
/*
 * Returns the first entry whose name starts with @prefix and sorts after @after by strcmp(), or
 * NULL. Pass a NULL @after to get the very first. A call takes logarithmic time, and the snapshot
 * may change between calls.
 */
struct entry *snapshot_next(const struct snapshot *snapshot, const char *prefix, const char *after);

#define snapshot_each(item, snapshot, prefix)                            \
	for ((item) = snapshot_next((snapshot), (prefix), NULL); (item); \
	     (item) = snapshot_next((snapshot), (prefix), (item)->name))

static inline struct record entry_record(const struct entry *entry)
{
	return (struct record){ entry->kind, entry->name, buffer_span(&entry->data),
				entry->time_ns };
}

/*
 * Returns all entries as records in order of name, which is the content of a carried frame. The
 * caller frees the array. Returns NULL if memory runs out.
 */
struct record *snapshot_records(const struct snapshot *snapshot, size_t *count);
