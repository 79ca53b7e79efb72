#include "analyze/privacy/redact.h"

#include "analyze/module.h"
#include "format/snapshot.h"

#include <fnmatch.h>
#include <stdlib.h>

struct redactor {
	struct rewriter rewriter;
	struct record_list records;
	/* Most readings repeat the one before, and need not be parsed again. */
	struct snapshot originals, copies;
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

static void add_data(struct rewriter *rewriter, const struct redact_rule *rule,
		     const struct record *record)
{
	if (record->kind == rule->kind && rule->rewrite)
		rule->rewrite(rewriter, record->data);
	else if (record->kind == rule->kind && rule->lines)
		rewrite_lines(rewriter, record->data, rule->lines);
	else if (record->kind != RECORD_GONE)
		rewrite_unchanged(rewriter, record->data);
}

static void add_record(struct redactor *redactor, const struct redact_rule *rule,
		       struct record record)
{
	int changed = snapshot_apply(&redactor->originals, &record, NULL);
	const struct entry *copy = snapshot_get(&redactor->copies, record.name);
	struct rewriter *rewriter = &redactor->rewriter;
	size_t name_size;

	need_memory(changed >= 0);
	buffer_clear(&rewriter->out);
	(rule->rename ?: rewrite_unchanged)(rewriter, span_of(record.name));
	buffer_add(&rewriter->out, "", 1);
	name_size = rewriter->out.size;
	if (!changed && copy && copy->kind == record.kind)
		rewrite_unchanged(rewriter, buffer_span(&copy->data));
	else
		add_data(rewriter, rule, &record);
	record.data = buffer_span(&rewriter->out);
	record.edition = 0;
	span_skip(&record.data, name_size);
	need_memory(snapshot_apply(&redactor->copies, &record, NULL) >= 0);
	record.name = rewriter->out.data;
	record_list_add(&redactor->records, &record);
}

bool redactor_apply(struct redactor *redactor, struct frame *frame)
{
	const struct redact_rule *rules =
		frame->source < SOURCE_KNOWN ? modules[frame->source]->redact_rules : NULL;

	if (!rules)
		return false;
	record_list_clear(&redactor->records);
	for (size_t i = 0; i < frame->count; i++) {
		const struct redact_rule *rule = find_rule(rules, &frame->records[i]);

		if (rule)
			add_record(redactor, rule, frame->records[i]);
	}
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
	snapshot_free(&redactor->originals);
	snapshot_free(&redactor->copies);
	free(redactor);
}
