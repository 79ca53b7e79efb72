#include "analyze/privacy/redact.h"

#include "analyze/module.h"
#include "analyze/privacy/line_cache.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

/* The latest record of one name. Most readings repeat the one before, or most of its lines. */
struct last_record {
	unsigned kind;
	const struct redact_rule *rule; /* NULL if the record is left out */
	uint64_t edition;
	struct buffer original, copy, new_name;
	struct line_cache lines;
	char name[];
};

struct redactor {
	struct rewriter rewriter;
	struct record_list records;
	struct map last_records[SOURCE_KNOWN];
};

static bool name_fits(const struct redact_rule *rule, const char *name)
{
	int r;

	if (rule->fits)
		return rule->fits(name);
	errno = 0;
	r = fnmatch(rule->name, name, FNM_PATHNAME | FNM_EXTMATCH);
	need_memory(errno != ENOMEM);
	return r == 0;
}

static const struct redact_rule *find_rule(const struct redact_rule *rule,
					   const struct record *record)
{
	bool fits_any_kind = record->kind == RECORD_GONE || record->kind == RECORD_ERROR;

	for (; rule->name; rule++)
		if ((fits_any_kind || rule->kind == record->kind) && name_fits(rule, record->name))
			return rule;
	return NULL;
}

static void last_record_free(void *pointer)
{
	struct last_record *last = pointer;

	if (!last)
		return;
	buffer_free(&last->original);
	buffer_free(&last->copy);
	buffer_free(&last->new_name);
	free(last->lines.items);
	free(last);
}

/* Finds the last record of @record's name and kind, or makes one whose data is not set yet. */
static struct last_record *find_last(struct redactor *redactor, unsigned source,
				     const struct record *record, bool *is_new)
{
	struct map *last_records = &redactor->last_records[source];
	struct span name = span_of(record->name);
	struct last_record *last = map_get(last_records, name);

	*is_new = !last || last->kind != record->kind;
	if (!*is_new)
		return last;
	last_record_free(map_remove(last_records, name));
	last = allocate(sizeof(*last) + name.size + 1);
	last->kind = record->kind;
	last->rule = find_rule(modules[source]->redact_rules, record);
	name.data = memcpy(last->name, name.data, name.size);
	map_put(last_records, name, last);
	if (last->rule) {
		buffer_clear(&redactor->rewriter.out);
		(last->rule->rename ?: rewrite_unchanged)(&redactor->rewriter, name);
		buffer_set(&last->new_name, buffer_span(&redactor->rewriter.out));
	}
	return last;
}

static void rewrite_data(struct rewriter *rewriter, struct last_record *last, struct span data)
{
	const struct redact_rule *rule = last->rule;

	buffer_clear(&rewriter->out);
	if (last->kind == rule->kind && rule->by_line)
		line_cache_rewrite(&last->lines, rewriter, rule->rewrite, data,
				   buffer_span(&last->original), buffer_span(&last->copy));
	else if (last->kind == rule->kind && rule->rewrite)
		rule->rewrite(rewriter, data);
	else if (last->kind == rule->kind && rule->lines)
		rewrite_lines(rewriter, data, rule->lines);
	else if (last->kind != RECORD_GONE)
		rewrite_unchanged(rewriter, data);
	buffer_set(&last->original, data);
	buffer_set(&last->copy, buffer_span(&rewriter->out));
}

static bool has_changed(const struct last_record *last, const struct record *record)
{
	return !(record->edition && record->edition == last->edition) &&
	       !span_equal(record->data, buffer_span(&last->original));
}

static void add_record(struct redactor *redactor, unsigned source, const struct record *record)
{
	bool is_new;
	struct last_record *last = find_last(redactor, source, record, &is_new);

	if (last->rule) {
		if (is_new || has_changed(last, record))
			rewrite_data(&redactor->rewriter, last, record->data);
		last->edition = record->edition;
		record_list_add(&redactor->records,
				&(struct record){ record->kind, buffer_text(&last->new_name),
						  buffer_span(&last->copy), record->time_ns });
	}
	if (record->kind == RECORD_GONE)
		last_record_free(
			map_remove(&redactor->last_records[source], span_of(record->name)));
}

bool redactor_apply(struct redactor *redactor, struct frame *frame)
{
	if (frame->source >= SOURCE_KNOWN || !modules[frame->source]->redact_rules)
		return false;
	record_list_clear(&redactor->records);
	for (size_t i = 0; i < frame->count; i++)
		add_record(redactor, frame->source, &frame->records[i]);
	frame->records = record_list_get(&redactor->records);
	frame->count = redactor->records.count;
	return true;
}

struct redactor *redactor_new(void)
{
	return allocate(sizeof(struct redactor));
}

void redactor_free(struct redactor *redactor)
{
	if (!redactor)
		return;
	rewriter_free(&redactor->rewriter);
	record_list_free(&redactor->records);
	for (size_t i = 0; i < SOURCE_KNOWN; i++)
		map_free(&redactor->last_records[i], last_record_free);
	free(redactor);
}
