#include "format/snapshot.h"

#include "format/edition.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Entries are kept in order of name in a treap: a binary search tree that is also a heap by
 * priority. Each priority is a hash of the name, which keeps the tree balanced on average.
 */
static void tree_insert(struct entry **link, struct entry *entry)
{
	struct entry **left = &entry->left, **right = &entry->right, *rest;

	while (*link && (*link)->priority > entry->priority)
		link = strcmp(entry->name, (*link)->name) < 0 ? &(*link)->left : &(*link)->right;
	for (rest = *link; rest;) {
		if (strcmp(rest->name, entry->name) < 0) {
			*left = rest;
			left = &rest->right;
			rest = rest->right;
		} else {
			*right = rest;
			right = &rest->left;
			rest = rest->left;
		}
	}
	*left = *right = NULL;
	*link = entry;
}

static void tree_remove(struct entry **link, struct entry *entry)
{
	struct entry *left = entry->left, *right = entry->right;

	while (*link != entry)
		link = strcmp(entry->name, (*link)->name) < 0 ? &(*link)->left : &(*link)->right;
	while (left && right) {
		if (left->priority > right->priority) {
			*link = left;
			link = &left->right;
			left = left->right;
		} else {
			*link = right;
			link = &right->left;
			right = right->left;
		}
	}
	*link = left ? left : right;
}

static void entry_free(void *pointer)
{
	struct entry *entry = pointer;

	buffer_free(&entry->data);
	free(entry);
}

static struct entry *entry_add(struct snapshot *snapshot, struct span name)
{
	struct entry *entry = calloc(1, sizeof(*entry) + name.size + 1);

	if (!entry)
		return NULL;
	memcpy(entry->name, name.data, name.size);
	entry->kind = RECORD_GONE;
	entry->priority = hash_bytes(name, (uintptr_t)snapshot);
	if (map_put(&snapshot->by_name, span_of(entry->name), entry) < 0) {
		free(entry);
		return NULL;
	}
	tree_insert(&snapshot->root, entry);
	snapshot->size += name.size;
	return entry;
}

static int entry_remove(struct snapshot *snapshot, struct span name)
{
	struct entry *entry = map_remove(&snapshot->by_name, name);

	if (!entry)
		return 0;
	tree_remove(&snapshot->root, entry);
	snapshot->size -= name.size + entry->data.size;
	entry_free(entry);
	return 1;
}

int snapshot_apply(struct snapshot *snapshot, const struct record *record, struct entry **stored)
{
	struct span name = span_of(record->name);
	struct entry *entry;

	if (stored)
		*stored = NULL;
	if (!record_type(record->kind)->lasts)
		return record->kind == RECORD_GONE ? entry_remove(snapshot, name) : 0;
	entry = map_get(&snapshot->by_name, name);
	if (!entry)
		entry = entry_add(snapshot, name);
	if (!entry)
		return -ENOMEM;
	if (stored)
		*stored = entry;
	return snapshot_update(snapshot, entry, record);
}

static bool has_same_content(const struct entry *entry, const struct record *record)
{
	/* A row of differences leads to the next edition, and is written only for new data. */
	if (editions_share_shape(entry->edition, record->edition) &&
	    record->edition == entry->edition + 1)
		return false;
	return entry->kind == record->kind && span_equal(buffer_span(&entry->data), record->data);
}

int snapshot_update(struct snapshot *snapshot, struct entry *entry, const struct record *record)
{
	bool is_same;
	int r;

	entry->time_ns = record->time_ns;
	if (record->edition && entry->edition == record->edition)
		return 0;
	is_same = has_same_content(entry, record);
	entry->edition = record->edition;
	if (is_same)
		return 0;
	entry->kind = record->kind;
	snapshot->size -= entry->data.size;
	r = buffer_set(&entry->data, record->data);
	snapshot->size += entry->data.size;
	return r < 0 ? r : 1;
}

void snapshot_free(struct snapshot *snapshot)
{
	map_free(&snapshot->by_name, entry_free);
	*snapshot = (struct snapshot){ 0 };
}

struct entry *snapshot_get(const struct snapshot *snapshot, const char *name)
{
	return map_get(&snapshot->by_name, span_of(name));
}

struct span snapshot_data(const struct snapshot *snapshot, unsigned kind, const char *format, ...)
{
	char name[RECORD_MAX_NAME + 2]; /* a name that was cut short is too long to match */
	const struct entry *entry;
	va_list args;

	va_start(args, format);
	vsnprintf(name, sizeof(name), format, args);
	va_end(args);
	entry = snapshot_get(snapshot, name);
	return entry && entry->kind == kind ? buffer_span(&entry->data) : (struct span){ 0 };
}

struct entry *snapshot_next(const struct snapshot *snapshot, const char *prefix, const char *after)
{
	struct entry *best = NULL;

	for (struct entry *entry = snapshot->root; entry;) {
		if (strcmp(entry->name, prefix) >= 0 &&
		    (!after || strcmp(entry->name, after) > 0)) {
			best = entry;
			entry = entry->left;
		} else {
			entry = entry->right;
		}
	}
	return best && !strncmp(best->name, prefix, strlen(prefix)) ? best : NULL;
}

struct record *snapshot_records(const struct snapshot *snapshot, size_t *count)
{
	struct record *records = calloc(snapshot->by_name.count + 1, sizeof(*records));
	const struct entry *entry;

	*count = 0;
	if (!records)
		return NULL;
	snapshot_each(entry, snapshot, "")
		records[(*count)++] = entry_record(entry);
	return records;
}
