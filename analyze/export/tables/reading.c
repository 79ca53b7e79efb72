/*
 * A span's findings are those of a report on the span. But an incident may lie across an end of the
 * span, so that neither side shows enough of it, or one side misleads. So a wider time is judged
 * too. A finding stays only if that confirms it, and one that only the wider time shows is added to
 * the span in which it begins.
 */
#include "analyze/export/tables/reading.h"

#include "analyze/base/message.h"
#include "analyze/input/database.h"
#include "analyze/replay/cut_run.h"
#include "analyze/report/stored_findings.h"

#include <stdlib.h>

#define SAME_FINDING(table)     \
	"(SELECT 1 FROM " table \
	" o WHERE o.recording = ?1 AND o.rule = f.rule AND o.subject IS f.subject)"

static const char drop_unconfirmed[] =
	"DELETE FROM stored_findings AS f WHERE recording = ?1 AND NOT EXISTS " SAME_FINDING(
		"wider");
static const char add_wider[] =
	"INSERT INTO stored_findings SELECT * FROM wider f WHERE recording = ?1"
	" AND t_ns >= ?2 AND t_ns < ?3 AND NOT EXISTS " SAME_FINDING("stored_findings");

/* Does what needs the time around the span, before that is cut away. */
static void read_surroundings(struct span_reading *reading, const struct holding *holding)
{
	struct outline run = { .window.recording = reading->recording, .db = &reading->db };
	bool is_finished =
		db_int(&reading->db, "SELECT finished FROM stored_recordings WHERE recording = ?",
		       INT(reading->recording)) == 1;

	reading->clock = *outline_clock(&run);
	reading->held = grid_held(holding, reading->id.number);
	reading->is_settled = grid_has_reach(holding, reading->id.number, is_finished);
}

static void judge_span(struct span_reading *reading, struct time_span span)
{
	stored_findings_update(&reading->db);
	db_run(&reading->db, add_wider, INT(reading->recording), INT(span.from_ns),
	       INT(span.to_ns));
}

static void cut_to_span(struct span_reading *reading, struct time_span span)
{
	struct db *db = &reading->db;

	db_script(db, "BEGIN");
	if (reading->needs_findings && stored_findings_update(db) >= 0)
		db_script(db, "CREATE TEMP TABLE wider AS SELECT * FROM stored_findings");
	if (!span_is_all_time(span))
		cut_run_in_place(db, reading->recording, span);
	if (reading->needs_findings) {
		judge_span(reading, span);
		db_run(db, drop_unconfirmed, INT(reading->recording));
	}
	db_script(db, "COMMIT");
}

int reading_replay(struct span_reading *reading, const struct import_job *job,
		   const struct run_info *run, const struct next_runs *next)
{
	struct holding holding = { run->first_ns, run->last_ns };
	struct time_span judged = grid_judged(&holding, reading->id.number);
	int r = database_of_span(&reading->db, job, run, judged);

	if (r <= 0)
		return r;
	reading->recording = 1;
	db_script(&reading->db, "BEGIN");
	for (size_t i = 0; r >= 0 && reading->needs_findings && i < next->count; i++)
		r = import_span(job, next->items[i], run_tail(job->reader, next->items[i]),
				&reading->db, 2 + (int64_t)i);
	db_script(&reading->db, "COMMIT");
	if (r < 0)
		return r;
	/* Damage within a chunk shows only as it is read, so what is held is known only now. */
	holding = holding_of_run(job->reader, run);
	read_surroundings(reading, &holding);
	cut_to_span(reading, grid_rows(&holding, reading->id.number));
	free(holding.covered.items);
	return reading->db.failed ? -EIO : 0;
}

/* Here the wider time is the whole run, whose findings the import has stored. */
int reading_load(struct span_reading *reading, const struct word_list *inputs, int64_t recording,
		 const struct holding *holding)
{
	struct run_span span = { recording, grid_rows(holding, reading->id.number) };
	struct db *db = &reading->db;

	if (database_load(db, inputs, &(struct arguments){ 0 }) != STATUS_OK)
		return -EIO;
	reading->recording = recording;
	db_script(db, "PRAGMA temp.journal_mode = OFF; BEGIN");
	db_script_with(
		db, "CREATE TEMP TABLE wider AS SELECT * FROM stored_findings WHERE recording = ?1",
		INT(recording));
	read_surroundings(reading, holding);
	cut_runs_for_reading(db, &span, 1);
	if (reading->needs_findings)
		judge_span(reading, span.span);
	return db_script(db, "COMMIT");
}

void reading_free(struct span_reading *reading)
{
	db_close(&reading->db);
	free(reading->clock.items);
}
