#include "analyze/top/journal.h"

#include "analyze/base/wall_time.h"
#include "analyze/replay/cut_run.h"
#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/top/panel.h"

#include <stdlib.h>

/* A recorder that keeps restarting must not fill the memory. Past this, the oldest checkup goes. */
#define CHECKUPS_MOST 4096
/* The rules may place a finding's start this much differently, if they see another span. */
#define LEEWAY_NS (10 * NS_PER_S)

struct label journal_wall_time(struct db *db, int64_t recording, int64_t t_ns)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT unix_ns + ?2 - t_ns, coalesce(utc_offset_s, 0) FROM clock WHERE recording = ?1"
		" AND unix_ns NOT NULL ORDER BY t_ns > ?2, abs(t_ns - ?2) LIMIT 1",
		INT(recording), INT(t_ns));
	struct label label = { "" };

	while (db_next(db, row))
		label = wall_time_label(column_int(row, 0), column_int(row, 1));
	return label;
}

static struct run_name name_of_run(struct db *db, int64_t recording)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT run FROM recordings WHERE recording = ?", INT(recording));
	struct run_name name = { "" };

	while (db_next(db, row))
		span_copy(span_of(column_text(row, 0)), name.text, sizeof(name.text));
	return name;
}

static void remove_entry(struct journal *journal, size_t index)
{
	struct journal_entry *entry = &journal->entries.items[index];

	memmove(entry, entry + 1, (--journal->entries.count - index) * sizeof(*entry));
}

/* Findings count for more than the events that they rest on. */
static int rank_of(const struct journal_entry *entry)
{
	return 2 * (int)entry->severity + entry->is_event;
}

static void add_entry(struct journal *journal, const struct journal_entry *entry)
{
	size_t least = 0;

	*APPEND(journal->entries) = *entry;
	if (journal->entries.count <= JOURNAL_MOST)
		return;
	for (size_t i = 1; i < journal->entries.count; i++)
		if (rank_of(&journal->entries.items[i]) > rank_of(&journal->entries.items[least]))
			least = i;
	remove_entry(journal, least);
}

static int64_t end_of(const struct journal_entry *entry)
{
	return entry->t_ns + entry->dt_ns;
}

static bool are_of_one_thing(const struct journal_entry *a, const struct journal_entry *b)
{
	if (a->kind != b->kind || a->is_event != b->is_event || strcmp(a->run.text, b->run.text))
		return false;
	if (a->is_event)
		return a->t_ns == b->t_ns;
	return a->t_ns <= end_of(b) && b->t_ns <= end_of(a);
}

/* Among the first @count entries, the one that tells of the same as @entry, or NULL. */
static struct journal_entry *find_entry(struct journal *journal, size_t count,
					const struct journal_entry *entry)
{
	for (size_t i = count; i--;)
		if (are_of_one_thing(&journal->entries.items[i], entry))
			return &journal->entries.items[i];
	return NULL;
}

void journal_add_if_new(struct journal *journal, const struct journal_entry *entry)
{
	if (!find_entry(journal, journal->entries.count, entry))
		add_entry(journal, entry);
}

static void set_texts(struct journal_entry *entry, const char *title, const char *detail)
{
	span_copy(span_of(title), entry->title, sizeof(entry->title));
	span_copy(span_of(detail), entry->detail, sizeof(entry->detail));
}

static bool read_event(struct journal *journal, struct db *db, int64_t recording, sqlite3_stmt *row)
{
	struct journal_entry event = {
		name_of_run(db, recording),
		column_int(row, 0),
		MAX(column_int(row, 1), 0),
		column_int(row, 2) == 1 ? SEVERITY_FAULT : SEVERITY_NOTE,
		.is_event = true,
		.kind = hash_bytes(span_of(column_text(row, 3)), 0),
	};
	struct journal_entry *known = find_entry(journal, journal->entries.count, &event);

	set_texts(&event, column_text(row, 3), column_text(row, 4));
	if (known && !strcmp(known->detail, event.detail))
		return false;
	event.time = journal_wall_time(db, recording, event.t_ns);
	if (known)
		*known = event;
	else
		add_entry(journal, &event);
	return true;
}

bool journal_read_events(struct journal *journal, struct db *db, int64_t recording,
			 struct time_span span)
{
	bool has_news = false;

	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct top_offer *offer = modules[source]->top;
		sqlite3_stmt *row;

		if (!offer || !offer->events_sql)
			continue;
		row = db_query(db, offer->events_sql, INT(recording), INT(span.from_ns),
			       INT(span.to_ns));
		while (db_next(db, row))
			has_news |= read_event(journal, db, recording, row);
	}
	return has_news;
}

static struct journal_entry entry_of_finding(struct db *db, const struct report *report,
					     const struct finding *finding, struct time_span edge)
{
	struct journal_entry entry = {
		.t_ns = finding->t_ns,
		.dt_ns = finding->dt_ns,
		.severity = finding->severity,
		.may_be_older = finding->dt_ns && finding->t_ns >= edge.from_ns &&
				finding->t_ns < edge.to_ns,
		.kind = hash_bytes(span_of(finding->subject ?: ""),
				   hash_bytes(span_of(finding->rule), 0)),
		.time = journal_wall_time(db, report->window.recording, finding->t_ns),
	};

	span_copy(span_of(report->run), entry.run.text, sizeof(entry.run.text));
	set_texts(&entry, finding->title, finding->detail);
	return entry;
}

/*
 * @old was found with more of the past in view than @fresh, which continues it. So @fresh is news
 * only if it is worse or has gone on, and then its figures are those of a part.
 */
static void continue_finding(struct journal_entry *fresh, const struct journal_entry *old,
			     int64_t window_start_ns)
{
	struct journal_entry whole = *old;
	bool has_gone_on = end_of(fresh) > end_of(old);

	if (fresh->severity < old->severity || (has_gone_on && fresh->severity == old->severity)) {
		whole.severity = fresh->severity;
		whole.is_partial |= old->t_ns < window_start_ns;
		set_texts(&whole, fresh->title, fresh->detail);
	}
	if (has_gone_on)
		whole.dt_ns = end_of(fresh) - old->t_ns;
	*fresh = whole;
}

/*
 * Each earlier finding gives way to a new one of the same thing. The rules no longer see how one
 * that began before @blind_ns came about.
 */
static void retire_findings(struct journal *journal, struct journal *found,
			    const struct report *report, int64_t blind_ns, int64_t recent_ns)
{
	for (size_t i = journal->entries.count; i--;) {
		const struct journal_entry *old = &journal->entries.items[i];
		struct journal_entry *fresh = find_entry(found, found->entries.count, old);
		bool began_earlier = old->t_ns < blind_ns;

		if (old->is_event || strcmp(old->run.text, report->run))
			continue;
		if (end_of(old) > report->window.to_ns) {
			if (fresh)
				remove_entry(found, fresh - found->entries.items);
			continue;
		}
		/* What made it severe may have come minutes before it, and be out of view now. */
		if (fresh && old->t_ns <= fresh->t_ns + LEEWAY_NS &&
		    (began_earlier || (fresh->severity > old->severity && old->t_ns < recent_ns)))
			continue_finding(fresh, old, report->window.from_ns);
		if (fresh || (!began_earlier && end_of(old) >= recent_ns))
			remove_entry(journal, i);
	}
}

struct journal_checkup *journal_checkup_of(const struct journal *journal, const char *run)
{
	for (size_t i = journal->checkups.count; i--;)
		if (!strcmp(journal->checkups.items[i].run.text, run))
			return &journal->checkups.items[i];
	return NULL;
}

static void keep_checkup(struct journal *journal, const struct report *report)
{
	struct journal_checkup *checkup = journal_checkup_of(journal, report->run);
	struct buffer checked = { 0 }, unchecked = { 0 };

	if (!checkup && journal->checkups.count == CHECKUPS_MOST)
		memmove(journal->checkups.items, journal->checkups.items + 1,
			--journal->checkups.count * sizeof(*checkup));
	checkup = checkup ?: APPEND(journal->checkups);
	checkup->to_ns = report->window.to_ns;
	humanize_checkups(report, &checked, &unchecked);
	span_copy(span_of(report->run), checkup->run.text, sizeof(checkup->run.text));
	span_copy(buffer_span(&checked), checkup->checked, sizeof(checkup->checked));
	span_copy(buffer_span(&unchecked), checkup->unchecked, sizeof(checkup->unchecked));
	buffer_free(&checked);
	buffer_free(&unchecked);
}

void journal_judge(struct journal *journal, struct db *db, int64_t recording,
		   const struct run_info *run, int64_t recent_ns)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT first_ns, first_ns + duration_ns, interval_ns FROM recordings WHERE recording = ?",
		INT(recording));
	struct window window = { recording, .whole = true };
	struct time_span edge = { 0 }; /* the span's first moment, unless that is the run's too */
	struct journal found = { 0 };
	struct report report = { 0 };

	while (db_next(db, row)) {
		int64_t moment_ns = MAX(column_int(row, 2), NS_PER_S);

		window.from_ns = column_int(row, 0);
		window.to_ns = column_int(row, 1);
		if (window.from_ns > run->first_ns + moment_ns)
			edge = (struct time_span){ window.from_ns, window.from_ns + moment_ns + 1 };
	}
	/* A run that is still being written has not broken off. It is like a window of a longer
	 * one. */
	if (run->growing && !run->ended)
		cut_run_ends(db, recording, (struct time_span){ TIME_START, TIME_END - 1 });
	if (report_gather(&report, db, &window, GATHER_FINDINGS) >= 0 && report.run) {
		for (size_t i = 0; i < report.findings.count; i++)
			*APPEND(found.entries) =
				entry_of_finding(db, &report, &report.findings.items[i], edge);
		retire_findings(journal, &found, &report,
				window.from_ns + (edge.to_ns ? LEEWAY_NS : 0), recent_ns);
		for (size_t i = 0; i < found.entries.count; i++)
			add_entry(journal, &found.entries.items[i]);
		gather_checkups(&(struct gathering){ &report, db });
		keep_checkup(journal, &report);
	}
	journal_free(&found);
	report_free(&report);
}

void journal_free(struct journal *journal)
{
	free(journal->entries.items);
	free(journal->checkups.items);
	*journal = (struct journal){ 0 };
}
