#include "format/perf/resolve.h"

#include "format/perf/free_running.h"
#include "format/perf/generic.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>

struct search {
	const struct snapshot *snapshot;
	const struct event_text *event;
	int (*found)(const struct group_event *resolved, void *arg);
	void *arg;
	struct error *error;
	size_t count; /* of the PMUs that have it */
};

struct joined_terms {
	char text[EVENT_MAX_TEXT + 1];
};

/* Rewrites NAME/TERMS/ as the terms "NAME,TERMS", which can be tried on any PMU. */
static struct span join_terms(const struct event_text *event, struct joined_terms *joined)
{
	snprintf(joined->text, sizeof(joined->text), "%.*s,%.*s", SPAN_ARGS(event->head),
		 SPAN_ARGS(event->terms));
	return span_of(joined->text);
}

static int yield(struct search *search, const char *pmu, struct pmu_attr attr)
{
	struct group_event resolved = { .attr = attr, .text = search->event->whole };

	span_copy(span_of(pmu), resolved.pmu, sizeof(resolved.pmu));
	search->count++;
	return search->found(&resolved, search->arg);
}

static bool is_core(const struct snapshot *snapshot, const char *pmu)
{
	return generic_is_core(pmu, pmu_file(snapshot, pmu, "cpus").data);
}

/*
 * On a machine with several kinds of core, the kernel gives a hardware or cache event to the PMU
 * of the CPU that it is opened on. Only a raw code has to name its PMU.
 */
static int yield_on_core(struct search *search, const char *pmu, struct pmu_attr attr)
{
	if (attr.type == PERF_TYPE_RAW)
		pmu_type(search->snapshot, pmu, &attr.type);
	return yield(search, pmu, attr);
}

/* -ENOENT if the PMU lacks one of the names. */
static int try_pmu(struct search *search, const char *pmu, struct span terms)
{
	struct pmu_attr attr;
	struct span name;
	int r = terms_encode(search->snapshot, pmu, terms, &attr, search->error);

	if (!r)
		return yield(search, pmu, attr);
	/* A core PMU also takes a generic name or a raw code: cpu_atom/cycles/ or cpu/r1a8/. */
	if (r == -ENOENT && is_core(search->snapshot, pmu) && terms_lone_name(terms, &name) &&
	    generic_parse(name, &attr) && attr.type != PERF_TYPE_SOFTWARE)
		return yield_on_core(search, pmu, attr);
	return r;
}

/* As with perf, a pattern passes over the PMUs that lack the event, if others have it. */
static int try_each_pmu(struct search *search, struct span terms,
			bool (*is_meant)(const struct search *search, const char *pmu))
{
	char pmu[PMU_NAME_SIZE] = "";
	struct error first = { "" };

	while (pmu_next(search->snapshot, pmu)) {
		int r = is_meant(search, pmu) ? try_pmu(search, pmu, terms) : 0;

		if (r == -ENOENT && !*first.text)
			first = *search->error;
		if (r < 0 && r != -ENOENT)
			return r;
	}
	return search->count || !*first.text ? 0
					     : error_set(search->error, -ENOENT, "%s", first.text);
}

static bool is_named_exactly(const struct search *search, const char *pmu)
{
	return span_is(search->event->head, pmu);
}

static bool is_matched(const struct search *search, const char *pmu)
{
	return syntax_matches_pmu(search->event->head, pmu);
}

static bool has_the_event(const struct search *search, const char *pmu)
{
	return terms_find_event(search->snapshot, pmu, search->event->head);
}

static int try_generic(struct search *search, struct span terms)
{
	char pmu[PMU_NAME_SIZE] = "";
	struct pmu_attr attr;
	struct span name;
	int r = 0;

	if (!generic_parse(search->event->head, &attr))
		return 0;
	if (!terms_lone_name(terms, &name))
		return error_set(search->error, -EINVAL, "%.*s takes no term but name=LABEL",
				 SPAN_ARGS(search->event->head));
	if (attr.type == PERF_TYPE_SOFTWARE)
		return yield(search, PMU_SOFTWARE, attr);
	while (!r && pmu_next(search->snapshot, pmu))
		if (is_core(search->snapshot, pmu))
			r = yield_on_core(search, pmu, attr);
	return r || search->count ? r : yield(search, PMU_CORE, attr);
}

int resolve_event(const struct snapshot *snapshot, const struct event_text *event,
		  int (*found)(const struct group_event *resolved, void *arg), void *arg,
		  struct error *error)
{
	struct search search = { snapshot, event, found, arg, error };
	struct joined_terms joined;
	struct span terms = join_terms(event, &joined);
	int r = 0;

	if (event->slashes)
		r = try_each_pmu(&search, event->terms, is_named_exactly);
	if (!r && !search.count && event->slashes)
		r = try_each_pmu(&search, event->terms, is_matched);
	if (!r && !search.count)
		r = try_generic(&search, terms);
	if (!r && !search.count)
		r = try_each_pmu(&search, terms, has_the_event);
	if (r || search.count)
		return r;
	if (event->slashes)
		return error_set(error, -ENOENT,
				 "this machine has no PMU '%.*s'; --list-events shows those it has",
				 SPAN_ARGS(event->head));
	return error_set(
		error, -ENOENT,
		"no PMU has an event '%.*s'; --list-events shows them all. For a name "
		"that is built into perf, give the terms that `perf list --details` prints",
		SPAN_ARGS(event->head));
}

/* Splits a recorded text into the event and its suffix such as "#2". Most have no suffix. */
static bool parse_recorded(struct span text, struct event_text *event, struct span *repeat)
{
	const char *mark = text.size ? memrchr(text.data, REPEAT_MARK, text.size) : NULL;
	struct event_reader reader = { text };
	struct error ignored;

	*repeat = span_of("");
	if (mark && text.data[text.size - 1] != '/') {
		reader.rest.size = mark - text.data;
		*repeat = (struct span){ mark, text.size - reader.rest.size };
	}
	return syntax_next(&reader, event, &ignored) > 0;
}

void resolve_name(struct buffer *out, struct span text)
{
	struct event_text event;
	struct span repeat;

	if (parse_recorded(text, &event, &repeat) && terms_label(event.terms).size)
		buffer_printf(out, "%.*s%.*s", SPAN_ARGS(terms_label(event.terms)),
			      SPAN_ARGS(repeat));
	else
		buffer_add(out, text.data, text.size);
}

struct event_traits resolve_traits(const struct snapshot *snapshot, const struct group_event *event)
{
	struct event_traits traits = { .scale = 1 };
	struct joined_terms joined;
	struct event_text text;
	struct span repeat;

	if (parse_recorded(event->text, &text, &repeat))
		traits = terms_traits(snapshot, event->pmu,
				      text.slashes && syntax_matches_pmu(text.head, event->pmu)
					      ? text.terms
					      : join_terms(&text, &joined));
	free_running_correct(snapshot, event, &traits);
	if (!traits.unit.size && traits.scale == 1 && event->attr.type == PERF_TYPE_SOFTWARE &&
	    event->attr.config[0] <= PERF_COUNT_SW_TASK_CLOCK)
		traits.unit = span_of("ns");
	return traits;
}
