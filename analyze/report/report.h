/*
 * What a report says about one run. It is gathered once and then rendered for a terminal, as JSON
 * or as HTML, so the three cannot disagree. Text is held as the device gave it, and each
 * renderer escapes it.
 */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/input/window.h"
#include "analyze/report/series.h"
#include "format/base/units.h"

#include <stdio.h>

enum quantity {
	AS_TEXT,
	AS_COUNT,
	AS_NUMBER,
	AS_SHARE,
	AS_TIME,
	AS_SIZE,
	AS_BANDWIDTH,
	AS_FREQUENCY,
	AS_RATE,
	AS_POWER,
	AS_TEMPERATURE,
};

/* Unknown is a NULL text or a NaN. A cell that does not apply to its row is { 0 }. */
struct cell {
	enum quantity quantity;
	double number;
	const char *text;
};

#define CELL_TEXT(words) ((struct cell){ AS_TEXT, .text = (words) })
#define CELL_NUMBER(quantity, value) ((struct cell){ (quantity), .number = (value) })
#define CELL_BLANK ((struct cell){ 0 })

struct column {
	const char *key;   /* in JSON; NULL leaves it out there */
	const char *title; /* for people; NULL leaves it out there */
};

#define COLUMNS_MOST 18

struct row {
	struct cell cells[COLUMNS_MOST];
	int depth;  /* in a tree */
	bool minor; /* left out of the terminal, and folded away in HTML */
};

/* A titled table. Without a key it is left out of JSON, and without a title people do not see it.
 */
struct section {
	const char *key, *title, *note;
	const struct column *columns; /* ends with { 0 } */
	ARRAY(struct row) rows;
	struct section *next;
};

struct phase_section {
	const char *name;
	int64_t t_ns, dt_ns; /* its first start, and its total length */
	int64_t times, work;
	struct section figures;
};

struct report_mark {
	int64_t t_ns;
	const char *name;
};

/* One quantity, drawn over the time that the report covers. */
struct timeline {
	const char *group, *name;
	enum quantity quantity;
	const struct series *series;
	bool minor;  /* left out of the terminal */
	double mean; /* the mean that a table gives for it; if 0, that of the series is used */
	const char *device; /* the GPU or PCI function that it is about; may be NULL */
};

/* A healthy machine has no fault and no limit. */
enum severity {
	SEVERITY_FAULT,	  /* something broke */
	SEVERITY_LIMIT,	  /* something held the work back */
	SEVERITY_NOTE,	  /* it is true, and perhaps of interest */
	SEVERITY_UNKNOWN, /* something was not measured */
};

const char *severity_name(enum severity severity);

struct finding {
	const char *rule, *subject;
	const char *title, *detail;
	int64_t t_ns, dt_ns;
	struct timeline evidence; /* the timeline that shows it; its series may be NULL */
	const struct series
		*occurrences; /* every time at which it happened, or NULL if only once */
	enum severity severity;
	const char *causes; /* as in its struct finding_rule */
	bool follows;	    /* it continues the story of the finding before it: see stories.h */
	bool minor;	    /* left out of the terminal */
	struct report *close_up; /* see close_up.h; NULL if it has none */
};

struct topics {
	ARRAY(const char *);
};

struct wall_clock {
	int64_t t_ns, unix_ns, utc_offset_s;
};

struct report {
	struct arena arena;
	struct window window;
	const char *run, *host, *kernel, *arch;
	int64_t first_ns, duration_ns, interval_ns, samples, missed, recorder_cpu_ns;
	bool complete;
	bool by_minute; /* series hold minutes, not samples */

	/* Sentences about the run as a whole. */
	ARRAY(const char *) facts;
	ARRAY(struct wall_clock) clocks;
	ARRAY(struct finding) findings;
	/* What the rules could judge in this run, and what they could not as it was not measured.
	 */
	struct topics checked, unchecked;
	ARRAY(struct timeline) timelines;
	ARRAY(struct report_mark) marks;
	ARRAY(struct report_mark) events; /* what the kernel reported, in order of time */
	ARRAY(struct phase_section) phases;
	struct section *sections;
	ARRAY(struct series *) series; /* all that report_series() made */
};

void report_free(struct report *report);

/* An empty series that lives as long as the report. */
struct series *report_series(struct report *report);
struct section *report_section(struct report *report, const char *key, const char *title,
			       const struct column *columns);
void section_add(struct section *section, struct row row);
/* Does nothing for an empty series, or a run of one sample. */
void report_timeline(struct report *report, struct timeline timeline);
#define report_text(report, ...) arena_printf(&(report)->arena, __VA_ARGS__)
#define report_fact(report, ...) (*APPEND((report)->facts) = report_text(report, __VA_ARGS__))

/*
 * A timeline is drawn as @count columns of equal length. This sums up the series in column @index;
 * its dt_ns is how much of that column is known.
 */
struct point report_column(const struct report *report, const struct series *series, size_t index,
			   size_t count);

/*
 * The value at the upper edge of a timeline whose values run from @low to @high. A share is drawn
 * up to 100 %. Anything else fills the height, unless it hardly varies: that would look saturated,
 * so it is drawn half as high.
 */
double timeline_top(enum quantity quantity, double low, double high);
/* The largest sample of a series within the report's window. */
double report_peak(const struct report *report, const struct series *series);

static inline bool column_exists(const struct column *column)
{
	return column->key || column->title;
}

/* Whether people are shown the column: it has a title, and some row has something in it. */
bool section_shows(const struct section *section, size_t column);

struct json_writer;

/* A renderer is called for each run in turn. This one is number @index of @count, from 0. */
void render_terminal(const struct report *report, bool first);
void render_json(struct json_writer *out, const struct report *report, size_t index, size_t count);
/* Every page that we write has this near its start. */
#define HTML_SIGNATURE " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"

void render_html(FILE *file, const struct report *report, size_t index, size_t count);
