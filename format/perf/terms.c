#include "format/perf/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

struct term {
	struct span name, value;
	bool bare; /* it has no '=' */
};

struct encoding {
	const struct snapshot *snapshot;
	const char *pmu;
	struct span typed;
	struct pmu_attr attr;
	struct error *error;
};

static const char *const trait_suffixes[] = { ".scale", ".unit", ".per-pkg", ".snapshot" };

/* A quoted label may hold commas. */
static bool next_term(struct span *rest, struct term *term)
{
	bool quoted = false;
	size_t size = 0;

	*rest = span_trim(*rest);
	if (!rest->size)
		return false;
	for (; size < rest->size && (quoted || rest->data[size] != ','); size++)
		quoted ^= rest->data[size] == '\'';
	term->value = (struct span){ rest->data, size };
	span_skip(rest, MIN(size + 1, rest->size));
	term->bare = !span_cut(&term->value, '=', &term->name);
	term->name = span_trim(term->name);
	term->value = span_trim(term->value);
	return true;
}

static bool find_term(struct span terms, struct span name, struct term *term)
{
	while (next_term(&terms, term))
		if (span_equal(term->name, name))
			return true;
	return false;
}

static const struct entry *next_file(const struct snapshot *snapshot, const char *pmu,
				     const char *folder, const struct entry *after)
{
	char prefix[sizeof(PMU_DIR) + PMU_NAME_SIZE + sizeof("/format/")];

	snprintf(prefix, sizeof(prefix), PMU_DIR "/%s/%s/", pmu, folder);
	do
		after = snapshot_next(snapshot, prefix, after ? after->name : NULL);
	while (after && after->kind != RECORD_FILE);
	return after;
}

static struct span file_name(const struct entry *entry)
{
	return span_basename(span_of(entry->name));
}

static bool is_trait(struct span name)
{
	for (size_t i = 0; i < COUNT_OF(trait_suffixes); i++)
		if (span_eat_suffix(&name, trait_suffixes[i]))
			return true;
	return false;
}

const struct entry *terms_next_event(const struct snapshot *snapshot, const char *pmu,
				     const struct entry *after)
{
	do
		after = next_file(snapshot, pmu, "events", after);
	while (after && is_trait(file_name(after)));
	return after;
}

const struct entry *terms_next_field(const struct snapshot *snapshot, const char *pmu,
				     const struct entry *after)
{
	return next_file(snapshot, pmu, "format", after);
}

const struct entry *terms_find_event(const struct snapshot *snapshot, const char *pmu,
				     struct span name)
{
	const struct entry *entry = NULL, *similar = NULL;

	while ((entry = terms_next_event(snapshot, pmu, entry))) {
		if (span_equal(name, file_name(entry)))
			return entry;
		if (!similar && span_is_nocase(name, file_name(entry).data))
			similar = entry;
	}
	return similar;
}

/* The event that a term names, as NAME or event=NAME. A field wins over an event of its name. */
static const struct entry *named_event(const struct snapshot *snapshot, const char *pmu,
				       const struct term *term)
{
	struct pmu_field field;
	uint64_t number;

	if (term->bare && pmu_field(snapshot, pmu, term->name, &field) == -ENOENT)
		return terms_find_event(snapshot, pmu, term->name);
	if (span_is(term->name, "event") && span_to_u64(term->value, 0, &number) == -EINVAL)
		return terms_find_event(snapshot, pmu, term->value);
	return NULL;
}

static bool is_label(const struct term *term)
{
	return !term->bare && span_is(term->name, "name");
}

static int unknown_term(const struct encoding *e, const struct term *term)
{
	const struct entry *entry = NULL;
	char fields[256] = "";
	size_t used = 0;

	if (term->bare)
		return error_set(e->error, -ENOENT,
				 "%s has no event or field '%.*s'; --list-events shows what it has",
				 e->pmu, SPAN_ARGS(term->name));
	while (used < sizeof(fields) && (entry = terms_next_field(e->snapshot, e->pmu, entry)))
		used += snprintf(fields + used, sizeof(fields) - used, "%s, ",
				 file_name(entry).data);
	return error_set(e->error, -ENOENT, "%s has no field '%.*s'; it takes %sconfig and name",
			 e->pmu, SPAN_ARGS(term->name), fields);
}

static int put_term(struct encoding *e, const struct term *term)
{
	struct pmu_field field;
	uint64_t value = 1, max;
	int r = pmu_field(e->snapshot, e->pmu, term->name, &field);

	if (r == -ENOENT)
		return unknown_term(e, term);
	if (r < 0)
		return error_set(e->error, r, "cannot understand " PMU_DIR "/%s/format/%.*s",
				 e->pmu, SPAN_ARGS(term->name));
	max = pmu_field_max(field);
	if (term->bare)
		r = max > 1 ? -EINVAL : 0;
	else
		r = span_to_u64(term->value, 0, &value);
	if (!r && value > max)
		r = -ERANGE;
	if (r < 0)
		return error_set(e->error, r,
				 "%s's field '%.*s' takes a number from 0 to %" PRIu64 " (%#" PRIx64
				 "), not '%.*s'",
				 e->pmu, SPAN_ARGS(term->name), max, max, SPAN_ARGS(term->value));
	pmu_field_put(field, &e->attr, value);
	return 0;
}

static int put_event(struct encoding *e, const struct entry *event)
{
	struct span terms = buffer_span(&event->data);
	struct term term, given;
	int r = 0;

	while (!r && next_term(&terms, &term)) {
		if (span_is(term.value, "?")) {
			if (!find_term(e->typed, term.name, &given))
				return error_set(e->error, -EINVAL,
						 "%s needs a value for '%.*s': add ,%.*s=N",
						 file_name(event).data, SPAN_ARGS(term.name),
						 SPAN_ARGS(term.name));
		} else if (!span_is(term.name, "period")) {
			/* `period` is skipped: it is a hint for perf's sampling mode. */
			r = put_term(e, &term);
		}
	}
	return r;
}

int terms_encode(const struct snapshot *snapshot, const char *pmu, struct span terms,
		 struct pmu_attr *attr, struct error *error)
{
	struct encoding e = { snapshot, pmu, terms, .error = error };
	const struct entry *named = NULL;
	struct term term;
	int r = pmu_type(snapshot, pmu, &e.attr.type);

	if (r < 0)
		return error_set(error, r, "cannot read " PMU_DIR "/%s/type", pmu);
	while (!r && next_term(&terms, &term)) {
		const struct entry *event = named_event(snapshot, pmu, &term);

		if (!term.name.size)
			return error_set(error, -EINVAL, "a term has no name");
		if (event && named)
			return error_set(error, -EINVAL,
					 "%s and %s are two events: give each its own %s/.../",
					 file_name(named).data, file_name(event).data, pmu);
		if (event)
			r = put_event(&e, named = event);
		else if (!is_label(&term))
			r = put_term(&e, &term);
	}
	if (!r)
		*attr = e.attr;
	return r;
}

static void add_term(struct buffer *out, size_t start, const char *name, uint64_t value)
{
	if (value)
		buffer_printf(out, "%s%s=%#" PRIx64, out->size > start ? "," : "", name, value);
}

/*
 * Whether narrower fields cover every bit that is set in @whole, so that it need not be shown. On
 * POWER, for example, `pmc` and `pmcxsel` are parts of `event`.
 */
static bool is_spelled_out(const struct snapshot *snapshot, const char *pmu, struct pmu_field whole,
			   const struct pmu_attr *attr)
{
	uint64_t rest = attr->config[whole.word] & whole.mask;
	const struct entry *entry = NULL;
	struct pmu_field part;

	while ((entry = terms_next_field(snapshot, pmu, entry)))
		if (!pmu_field_parse(buffer_span(&entry->data), &part) && part.word == whole.word &&
		    part.mask != whole.mask && !(part.mask & ~whole.mask))
			rest &= ~part.mask;
	return !rest;
}

void terms_decode(struct buffer *out, const struct snapshot *snapshot, const char *pmu,
		  const struct pmu_attr *attr)
{
	const struct entry *entry = NULL;
	struct pmu_attr rest = *attr;
	size_t start = out->size;

	while ((entry = terms_next_field(snapshot, pmu, entry))) {
		struct pmu_field field;

		if (pmu_field_parse(buffer_span(&entry->data), &field) < 0)
			continue;
		if (!span_is(file_name(entry), "event") ||
		    !is_spelled_out(snapshot, pmu, field, attr))
			add_term(out, start, file_name(entry).data, pmu_field_get(field, attr));
		rest.config[field.word] &= ~field.mask;
	}
	for (size_t i = 0; i < PMU_WORDS; i++)
		add_term(out, start, pmu_word_names[i], rest.config[i]);
}

static struct span trait(const struct snapshot *snapshot, const struct entry *event,
			 const char *suffix)
{
	struct span text = snapshot_data(snapshot, RECORD_FILE, "%s.%s", event->name, suffix);

	return text.data ? span_trim(text) : text;
}

struct event_traits terms_traits(const struct snapshot *snapshot, const char *pmu,
				 struct span terms)
{
	struct event_traits traits = { .scale = 1 };
	const struct entry *event = NULL;
	struct span scale;
	struct term term;

	while (!event && next_term(&terms, &term))
		event = named_event(snapshot, pmu, &term);
	if (!event)
		return traits;
	scale = trait(snapshot, event, "scale");
	/* If the scale cannot be parsed the count stays raw, so the unit does not apply. */
	if (!scale.data || !span_to_double(scale, &traits.scale))
		traits.unit = trait(snapshot, event, "unit");
	/* As in perf, these two flags are set if their file exists, whatever it holds. */
	traits.per_package = trait(snapshot, event, "per-pkg").data;
	traits.level = trait(snapshot, event, "snapshot").data;
	return traits;
}

struct span terms_label(struct span terms)
{
	struct term term;

	if (!find_term(terms, span_of("name"), &term))
		return span_of("");
	if (span_eat(&term.value, "'"))
		span_eat_suffix(&term.value, "'");
	return term.value;
}

bool terms_lone_name(struct span terms, struct span *name)
{
	struct term term;
	size_t count = 0;

	while (next_term(&terms, &term)) {
		if (is_label(&term))
			continue;
		if (!term.bare)
			return false;
		*name = term.name;
		count++;
	}
	return count == 1;
}
