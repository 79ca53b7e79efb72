/*
 * A module is everything that the analyzer knows about one source. It is defined in
 * analyze/sources/NAME/module.c, and linked in by the source's line in format/sources.def.
 * The rest of the analyzer walks over the modules and names no particular source.
 *
 * Every member may be left out. Every list ends with { 0 }. Each row type is described in the
 * header of the code that uses it, which is named beside the member.
 */
#pragma once

#include "analyze/base/memory.h"
#include "analyze/privacy/scrub.h"
#include "format/record.h"

struct arguments;
struct reading;
struct import;

struct module {
	/* The CREATE statements of its tables and views, and what an older database needs too. */
	const char *schema;		    /* db/schema.h */
	const struct migration *migrations; /* db/migrate.h */
	const struct table *tables;	    /* how each table relates to time: spans/table.h */

	/* How its records become rows. */
	const struct model *model; /* replay/model.h */
	/* Is given each note of the source `run`, even if the run lacks the module's own source. */
	void (*read_run_note)(struct import *import, const struct reading *reading);
	/* Computes a run's totals and `summary` from its stored rows, whenever those have changed.
	 */
	void (*totals)(struct import *import); /* replay/totals.h */
	/*
	 * Reads any command-line options that its model obeys, once, before an import. What it
	 * leaves in @settings reaches the model as import->settings[SOURCE_NAME]. Returns 0, or a
	 * negative errno after a message.
	 */
	int (*read_settings)(const struct arguments *arguments, void **settings);
	void (*free_settings)(void *settings);

	/* What a report shows and finds. */
	const struct report_part *report_parts;	  /* report/gather.h */
	const struct finding_rule *finding_rules; /* report/findings.h */
	const struct problem_kind *problem_kinds; /* report/findings.h */
	const struct checkup *checkups;		  /* report/findings.h */
	const struct phase_figure *phase_figures; /* report/phases.h */
	const struct ranking *rankings;		  /* report/overview/ranking.h */
	/* Its parts and rules share this much zeroed memory for each report: gathering_state(). */
	size_t report_state_size;
	void (*free_report_state)(void *state);

	/* What `top` shows. */
	const struct top_offer *top; /* top/panel.h */

	/* How diff and check treat its rows of `summary`. */
	const struct metric *metrics;		    /* gate/metric.h */
	const struct comparison_queries *comparing; /* gate/metric.h */
	const struct evidence *evidence;	    /* gate/evidence.h */

	/* The tracks that it adds to a Perfetto trace. */
	const struct trace_query *trace_queries; /* export/trace_query.h */
	/* The metrics that it gives Prometheus. */
	const struct prometheus_metric *prometheus_metrics; /* export/prometheus/metric.h */

	/* What `cut --redact` may keep of its records, and the names that `info` lists. */
	const struct redact_rule *redact_rules; /* privacy/redact.h */
	const struct identifier *identifiers;	/* privacy/identifiers.h */
	/* What every cut takes out of its records. */
	scrub_record *scrub; /* privacy/scrub.h */
};

/* Indexed by enum source_id. */
extern const struct module *const modules[SOURCE_KNOWN];

/* The module of the source with this name, or NULL. */
const struct module *module_named(const char *name);

/*
 * Rows that decide the order of some output start with `int order`, which is above 0. Lower numbers
 * come first, whichever module they are from; equal ones go by source, and then as listed.
 * MODULE_ROWS(report_parts) returns that list of every module, merged. The caller frees .items.
 */
struct module_row {
	const void *row;
	enum source_id source;
};

struct module_rows {
	ARRAY(struct module_row);
};

#define MODULE_ROWS(list) module_rows(offsetof(struct module, list), sizeof(*modules[0]->list))
struct module_rows module_rows(size_t list_offset, size_t row_size);
