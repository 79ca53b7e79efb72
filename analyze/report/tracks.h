/* Reading a view into one series for each subject, by sample or by minute as the report needs. */
#pragma once

#include "analyze/report/report.h"

#define TRACK_NAMES_MOST 10

/*
 * Conditions for a query's text. An interval belongs to the window in which it starts (IN_WINDOW),
 * and a level to every window that it overlaps (OVER_WINDOW).
 */
#define IN_WINDOW " recording = ?1 AND t_ns >= ?2 AND t_ns < ?3 "
#define OVER_WINDOW " recording = ?1 AND t_ns < ?3 AND t_ns + max(dt_ns, 1) > ?2 "
/* The arguments for either. */
#define WINDOW_OF(report) \
	INT((report)->window.recording), INT((report)->window.from_ns), INT((report)->window.to_ns)

/*
 * Both texts select t_ns and dt_ns, then some of the columns named `value`, `peak`, `second_value`
 * and `second_peak`, and last the columns that name the subject. Only `value` is required. Example:
 *
 *   SELECT t_ns, dt_ns, utilization AS value, device, engine FROM gpu_device_usage WHERE ...
 *
 * gives a track for each engine of each device.
 */
struct track_query {
	const char *by_sample;
	const char *by_minute; /* if NULL, a long report joins the samples by minute itself */
	bool ratio;	       /* the second value is the first one's denominator */
	bool levels;	       /* rows may reach beyond the window */
	bool exact;	       /* samples are never joined */
	bool sparse;	       /* first values of 0 count as known time, but are not kept */
	bool coarse;	       /* by minute even where the report is not */
	/* If set, any track that is found after this many has one point, for its mean and peak. */
	size_t detailed_most;
	struct value subject[2]; /* ?4 and ?5, if the texts have them */
};

struct track {
	const char *names[TRACK_NAMES_MOST]; /* "" for NULL */
	struct series *first, *second;	     /* of `value` and of `second_value` */
	/* The times that have a row, and those in which the first value is known. */
	struct series *sampled, *known;
	bool is_one_point; /* see detailed_most */
};

struct tracks {
	struct track **items;
	size_t count;
};

/* In the natural order of their names. All of it lives as long as the report. */
struct tracks tracks_read(struct report *report, struct db *db, const struct track_query *query);
struct tracks tracks_read_part(struct report *report, struct db *db,
			       const struct track_query *query, int64_t from_ns, int64_t to_ns);
/* Whether their first @count names are equal. */
bool tracks_share(const struct track *a, const struct track *b, size_t count);
/* A track's name that is a number, or NaN. */
double track_number(const struct track *track, size_t name);
