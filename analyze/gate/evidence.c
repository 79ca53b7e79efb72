#include "analyze/gate/evidence.h"

#include "analyze/gate/metric.h"
#include "analyze/gate/outcome.h"
#include "analyze/gate/reads.h"
#include "analyze/module.h"
#include "analyze/report/findings.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ACCEPTABLE "; '-- allow unknown' above the rule accepts that"

void recording_examine(struct db *db, int64_t recording, const char *name, struct outcome *outcome)
{
	sqlite3_stmt *row;

	if (db_int(db, "SELECT duration_ns FROM recordings WHERE recording = ?", INT(recording)) <=
	    0)
		outcome_refuse(outcome, "%s is empty, so it cannot pass", name);
	else if (db_int(db, "SELECT complete FROM recordings WHERE recording = ?",
			INT(recording)) != 1)
		outcome_refuse(outcome, "%s is damaged or unfinished, so it cannot pass", name);
	row = db_query(db,
		       "SELECT source, min(detail) FROM problems WHERE recording = ?"
		       " GROUP BY source, kind ORDER BY sum(dt_ns) DESC, 1, 2 LIMIT 5",
		       INT(recording));
	while (db_next(db, row))
		outcome_note(outcome, "%s: %s: %s", name, column_text(row, 0), column_text(row, 1));
}

/* The search for what one statement lacks in one run. Its functions return false if they find it.
 */
struct inquiry {
	struct db *db;
	const struct reads *reads;
	bool allows_unknown, in_phases;
	struct module_rows evidence;
	int64_t recording;
	struct buffer *lack;
};

#define lacks(inquiry, format, ...)                                                      \
	(buffer_printf((inquiry)->lack, "run %" PRId64 " " format, (inquiry)->recording, \
		       __VA_ARGS__),                                                     \
	 false)

/* A metric is a value in `summary` and not a column, so only the rule's words tell it. */
static bool mentions(const struct reads *reads, const char *glob)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
	const char *token_end = buffer_text(&reads->sql);

	for (const char *at = token_end; *at;) {
		size_t size = strspn(at, letters);
		char word[64];

		if (size && span_copy((struct span){ at, size }, word, sizeof(word)) &&
		    !fnmatch(glob, word, FNM_CASEFOLD))
			return true;
		/* Words in quotes count, but two dashes there start no comment. */
		if (at >= token_end) {
			token_end = at + sql_token_size(at);
			size = sql_is_comment(at) ? (size_t)(token_end - at) : size;
		}
		at += size ?: 1;
	}
	return false;
}

static bool has_text(const struct reads *reads, const char *before, const char *name,
		     const char *after)
{
	char text[128];

	snprintf(text, sizeof(text), "%s%s%s", before, name, after);
	return strcasestr(buffer_text(&reads->sql), text);
}

static bool reads_view(const struct reads *reads, const char *glob)
{
	for (size_t i = 0; i < reads->views.count; i++)
		if (!fnmatch(glob, reads->views.items[i].name, 0))
			return true;
	return false;
}

/* Runs a query that may use ?1 for the run and ?2 for @source. */
static bool selects_a_row(const struct inquiry *inquiry, const char *query, unsigned source)
{
	struct buffer sql = { 0 };
	bool found;

	buffer_printf(&sql, "SELECT EXISTS (%s), ?1, ?2", query);
	found = db_int(inquiry->db, sql.data, INT(inquiry->recording), INT(source)) == 1;
	buffer_free(&sql);
	return found;
}

static bool has_value(const struct inquiry *inquiry, const char *view, const char *column)
{
	char query[256];

	snprintf(query, sizeof(query),
		 "SELECT 1 FROM %s WHERE recording = ?1 AND \"%s\" IS NOT NULL", view, column);
	return selects_a_row(inquiry, query, 0);
}

static bool is_view_measured(const struct inquiry *inquiry, const struct view_read *view)
{
	bool may_be_empty = false;

	for (size_t i = 0; i < inquiry->evidence.count; i++) {
		const struct evidence *row = inquiry->evidence.items[i].row;

		if (!row->measured_if || row->about || fnmatch(row->word, view->name, 0))
			continue;
		if (selects_a_row(inquiry, row->measured_if, inquiry->evidence.items[i].source))
			return true;
		may_be_empty = true;
	}
	/* Such a view can have rows from elsewhere, which prove nothing about those that it lacks.
	 */
	if (may_be_empty)
		return lacks(inquiry, "did not record what %s would show", view->name);
	if (!has_value(inquiry, view->name, "recording"))
		return lacks(inquiry, "has no row in %s at all", view->name);
	for (size_t i = 0; i < view->columns.count; i++) {
		const char *column = view->columns.items[i];

		/* A rule that looks for NULL takes it for an answer. */
		if (!has_text(inquiry->reads, "", column, " IS NULL") &&
		    !has_value(inquiry, view->name, column))
			return lacks(inquiry, "has no value of %s.%s at all", view->name, column);
	}
	return true;
}

static bool is_held(const struct inquiry *inquiry, const char *metric)
{
	return db_int(inquiry->db,
		      "SELECT count(value) FROM summary WHERE recording = ? AND phase = '' AND metric = ?",
		      INT(inquiry->recording), TEXT(metric)) > 0;
}

static bool is_known(const struct inquiry *inquiry, const char *metric)
{
	sqlite3_stmt *row;

	if (inquiry->allows_unknown)
		return true;
	row = db_query(inquiry->db,
		       "SELECT printf('knows %s of %s for %d %% of %s', metric, subject,"
		       "  100 * known, iif(phase = '', 'the time', 'phase ' || phase))"
		       " FROM (SELECT *, iif(value IS NULL, 0, coverage) AS known FROM summary) s"
		       " WHERE recording = ?5 AND metric = ?1 AND known < ?2"
		       " AND (phase = '' OR ?3 AND ?4 <= (SELECT ifnull(value, ?4)"
		       "  FROM summary WHERE (recording, phase, subject, metric) ="
		       "  (s.recording, s.phase, 'run', 'duration_ns'))) LIMIT 1",
		       TEXT(metric), REAL(LEAST_COVERAGE - ROUNDING), INT(inquiry->in_phases),
		       REAL(LEAST_PHASE_NS), INT(inquiry->recording));
	if (!db_next(inquiry->db, row))
		return true;
	buffer_printf(inquiry->lack, "run %" PRId64 " %s" ACCEPTABLE, inquiry->recording,
		      column_text(row, 0));
	db_finish(inquiry->db, row);
	return false;
}

static bool is_metric_measured(const struct inquiry *inquiry, const char *metric)
{
	if (!is_held(inquiry, metric))
		return lacks(inquiry, "has no %s at all", metric);
	return is_known(inquiry, metric);
}

static bool is_summary_measured(const struct inquiry *inquiry)
{
	const struct reads *reads = inquiry->reads;
	bool names_any = false;

	for (size_t i = 0; i < inquiry->evidence.count; i++) {
		const struct evidence *row = inquiry->evidence.items[i].row;

		if (!row->metric || !mentions(reads, row->word) ||
		    (row->unless && mentions(reads, row->unless)))
			continue;
		if (!is_metric_measured(inquiry, row->metric))
			return false;
		names_any = true;
	}
	/* A metric needs no row of evidence, unless another metric vouches for it. */
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		for (const struct metric *row = modules[source]->metrics; row && row->name; row++)
			if (has_text(reads, "metric = '", row->name, "'") &&
			    !is_metric_measured(inquiry, row->name))
				return false;
	/* A rule that picks rows of `summary` by subject, or by a pattern, may read any metric. */
	for (size_t i = 0; !names_any && i < inquiry->evidence.count; i++) {
		const struct evidence *row = inquiry->evidence.items[i].row;

		if (row->metric && !is_known(inquiry, row->metric))
			return false;
	}
	return true;
}

/* A finding that the rule names can be ruled out only if its source was recorded. */
static bool are_findings_measured(const struct inquiry *inquiry)
{
	for (unsigned source = SOURCE_RUN + 1; source < SOURCE_KNOWN; source++)
		for (const struct finding_rule *rule = modules[source]->finding_rules;
		     rule && rule->order; rule++)
			if (has_text(inquiry->reads, "'", rule->name, "'") &&
			    !selects_a_row(inquiry, SOURCE_WAS_RECORDED, source))
				return lacks(inquiry, "did not record what %s is found in",
					     rule->name);
	return true;
}

static bool are_words_measured(const struct inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->evidence.count; i++) {
		const struct evidence *row = inquiry->evidence.items[i].row;

		if (row->about && reads_view(inquiry->reads, row->word) &&
		    mentions(inquiry->reads, row->about) &&
		    !selects_a_row(inquiry, row->measured_if, inquiry->evidence.items[i].source))
			return lacks(inquiry, "did not measure %s", row->about);
	}
	return true;
}

static bool is_run_measured(const struct inquiry *inquiry)
{
	const struct reads *reads = inquiry->reads;

	for (size_t i = 0; i < reads->views.count; i++)
		if (!is_view_measured(inquiry, &reads->views.items[i]))
			return false;
	/* The figures of a phase whose end was lost cover only a part of it. */
	if (inquiry->in_phases && !is_known(inquiry, "duration_ns"))
		return false;
	for (size_t i = 0; !inquiry->allows_unknown && i < inquiry->evidence.count; i++) {
		const struct evidence *row = inquiry->evidence.items[i].row;

		if (!row->metric || !reads_view(reads, row->word))
			continue;
		if (!is_known(inquiry, row->metric))
			return false;
		if (!is_held(inquiry, row->metric))
			return lacks(inquiry, "has no %s" ACCEPTABLE, row->metric);
	}
	if (reads_view(reads, "findings") && !are_findings_measured(inquiry))
		return false;
	if (reads_view(reads, "summary") && !is_summary_measured(inquiry))
		return false;
	return are_words_measured(inquiry);
}

bool rule_has_evidence(struct db *db, const struct reads *reads, bool allows_unknown,
		       struct buffer *lack)
{
	struct inquiry inquiry = { db,
				   reads,
				   allows_unknown,
				   reads_view(reads, "summary") || reads_view(reads, "phases"),
				   MODULE_ROWS(evidence),
				   .lack = lack };
	sqlite3_stmt *run = db_query(db, "SELECT recording FROM recordings ORDER BY recording");
	bool measured = true;

	while (db_next(db, run)) {
		inquiry.recording = column_int(run, 0);
		measured = measured && is_run_measured(&inquiry);
	}
	free(inquiry.evidence.items);
	return measured;
}
