#include "analyze/gate/evidence.h"

#include "analyze/base/message.h"
#include "analyze/module.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool recording_is_sound(struct db *db, int64_t recording, const char *name)
{
	if (db_int(db, "SELECT duration_ns FROM recordings WHERE recording = ?", INT(recording)) <=
	    0)
		return fail(false, "%s is empty, so it cannot pass", name);
	if (db_int(db, "SELECT complete FROM recordings WHERE recording = ?", INT(recording)) != 1)
		return fail(false, "%s is damaged or unfinished, so it cannot pass", name);
	return true;
}

void recording_say_problems(struct db *db, int64_t recording, const char *name)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT source, min(detail) FROM problems WHERE recording = ?"
			 " GROUP BY source, kind ORDER BY sum(dt_ns) DESC, 1, 2 LIMIT 5",
			 INT(recording));

	while (db_next(db, row))
		message("%s: %s: %s", name, column_text(row, 0), column_text(row, 1));
}

static bool mentions(const struct query *query, const char *glob)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
	const char *token_end = query->start;

	for (const char *at = query->start; at < query->rest;) {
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

static bool refuse(const struct query *query, int64_t recording, const char *what)
{
	return fail(false,
		    "%s:%u: run %" PRId64 " %s; '-- allow unknown' above the rule accepts that",
		    query->file, query->line, recording, what);
}

static bool is_held(const struct query *query, const char *metric)
{
	int64_t lacking = db_int(query->db,
				 "SELECT recording FROM recordings EXCEPT "
				 "SELECT recording FROM summary WHERE phase = '' AND metric = ?",
				 TEXT(metric));
	char what[64];

	snprintf(what, sizeof(what), "has no %s at all", metric);
	return lacking == UNKNOWN || refuse(query, lacking, what);
}

static bool is_known(const struct query *query, const char *metric, bool in_phases)
{
	sqlite3_stmt *row = db_query(
		query->db,
		"SELECT recording, printf('knows %s of %s for %d %% of %s', metric, subject,"
		"  100 * known, iif(phase = '', 'the time', 'phase ' || phase))"
		" FROM (SELECT *, iif(value IS NULL, 0, coverage) AS known FROM summary) s"
		" WHERE metric = ? AND known < ? AND (phase = '' OR ? AND ?4 <= (SELECT ifnull(value, ?4)"
		"  FROM summary WHERE (recording, phase, subject, metric) ="
		"  (s.recording, s.phase, 'run', 'duration_ns'))) LIMIT 1",
		TEXT(metric), REAL(LEAST_COVERAGE - ROUNDING), INT(in_phases),
		REAL(LEAST_PHASE_NS));

	if (!db_next(query->db, row))
		return true;
	refuse(query, column_int(row, 0), column_text(row, 1));
	db_finish(query->db, row);
	return false;
}

static bool has_evidence(const struct query *query, struct module_rows rows)
{
	bool reads_summary = mentions(query, "summary"), names_any = false;
	bool in_phases = reads_summary || mentions(query, "phases");

	/* The figures of a phase whose end was lost cover only a part of it. */
	if (in_phases && !is_known(query, "duration_ns", true))
		return false;
	for (size_t i = 0; i < rows.count; i++) {
		const struct evidence *row = rows.items[i].row;

		if (!row->metric || !mentions(query, row->word) ||
		    (row->unless && mentions(query, row->unless)))
			continue;
		if (!is_held(query, row->metric) || !is_known(query, row->metric, in_phases))
			return false;
		names_any = true;
	}
	/* A rule that picks rows of `summary` by subject, or by a pattern, may read any metric. */
	for (size_t i = 0; reads_summary && !names_any && i < rows.count; i++) {
		const struct evidence *row = rows.items[i].row;

		if (row->metric && !is_known(query, row->metric, true))
			return false;
	}
	return true;
}

bool rule_has_evidence(const struct query *query)
{
	struct module_rows rows = MODULE_ROWS(evidence);
	bool result = has_evidence(query, rows);

	free(rows.items);
	return result;
}
