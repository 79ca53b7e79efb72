#include "analyze/replay/import.h"

#include "analyze/base/message.h"
#include "analyze/db/migrate.h"
#include "analyze/input/input.h"
#include "analyze/module.h"
#include "analyze/replay/cut_run.h"
#include "analyze/replay/keep.h"
#include "analyze/replay/merge.h"
#include "analyze/replay/problems.h"
#include "analyze/replay/replay.h"
#include "analyze/replay/totals.h"

#define LOST_RUN \
	"An input is damaged outside this run, and a whole run may be lost; pcap-an verify says where."

int import_job_read_settings(struct import_job *job, const struct arguments *arguments)
{
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->read_settings &&
		    modules[source]->read_settings(arguments, &job->settings[source]) < 0)
			return -EINVAL;
	return 0;
}

void import_job_free_settings(struct import_job *job)
{
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (job->settings[source])
			modules[source]->free_settings(job->settings[source]);
}

int import_job_open(struct import_job *job, const struct word_list *inputs,
		    const struct arguments *arguments, enum run_count count)
{
	*job = (struct import_job){ 0 };
	if (import_job_read_settings(job, arguments) < 0)
		return -EINVAL;
	job->reader = input_open(inputs);
	if (!job->reader)
		return -EINVAL;
	job->runs = outlines_of_reader(job->reader);
	return windows_choose(&job->runs, arguments, count);
}

int import_job_close(struct import_job *job, int result)
{
	int status = result < 0 ? STATUS_UNUSABLE : input_verdict(job->reader);

	outlines_free(&job->runs);
	reader_free(job->reader);
	import_job_free_settings(job);
	return status;
}

int import_rows(const struct import_job *job, const struct run_info *run, struct time_span span,
		struct db *db, int64_t recording)
{
	int r = replay_run(job->reader, run,
			   &(struct import){ db, recording, .settings = job->settings }, span);

	if (r > 0 && !span_is_all_time(span))
		cut_run_rows(db, recording, span);
	return r >= 0 && db->failed ? -EIO : r;
}

int import_span(const struct import_job *job, const struct run_info *run, struct time_span span,
		struct db *db, int64_t recording)
{
	int r = import_rows(job, run, span, db, recording);

	if (r > 0)
		totals_compute(db, recording);
	return r >= 0 && db->failed ? -EIO : r;
}

/* Returns the run's number in the database, 0 if it had no frames, or a negative errno. */
static int64_t import_run(struct db *db, const struct import_job *job, const struct outline *run)
{
	int64_t recording = db_int(db, "SELECT recording FROM stored_recordings WHERE run = ?",
				   TEXT(run->id.text));
	int r;

	if (recording != UNKNOWN) {
		r = merge_run(job, run->run, outline_span(run), db, recording);
		return r < 0 ? r : recording;
	}
	/* In a temporary database, a run has the number that --run and `info` know it by. */
	recording =
		job->is_lasting
			? db_int(db, "SELECT ifnull(max(recording), 0) + 1 FROM stored_recordings")
			: run->window.recording;
	r = import_rows(job, run->run, outline_span(run), db, recording);
	if (r > 0 && job->is_lasting)
		merge_prepare(job, run->run, db, recording);
	return r > 0 ? recording : r;
}

static bool has_damage_of_no_run(const struct reader *reader)
{
	const struct damage *damage;

	for (size_t i = 0; (damage = reader_damage(reader, i)); i++)
		if (!damage->run)
			return true;
	return false;
}

/* A run that is lost altogether has no rows of its own, so the problem goes to another run. */
static void report_lost_run(struct db *db, int64_t recording)
{
	struct import import = { db, recording };

	db_run(db, "DELETE FROM stored_problems WHERE recording = ? AND detail = ?", INT(recording),
	       TEXT(LOST_RUN));
	import_problem(&import, SOURCE_RUN, "damage",
		       db_int(db,
			      "SELECT first_ns + duration_ns FROM recordings WHERE recording = ?",
			      INT(recording)),
		       0, LOST_RUN);
	problems_close(&import);
}

int import_job_run(struct import_job *job, struct db *db)
{
	bool lost_run = has_damage_of_no_run(job->reader), any_too_old = false;
	int64_t last = 0;
	int r;

	db_tune_for_inserts(db);
	r = migrate_in_place(db);
	if (r >= 0 && job->keep_ns)
		keep_narrow(db, &job->runs, job->keep_ns);
	for (size_t i = 0; r >= 0 && i < job->runs.count; i++) {
		const struct outline *run = &job->runs.items[i];
		bool too_old = run->window.from_ns > run->window.to_ns;
		int64_t recording = too_old ? 0 : import_run(db, job, run);

		r = (int)MIN(recording, 0);
		last = recording > 0 ? recording : last;
		lost_run |= !recording && !too_old && run->run->damaged;
		any_too_old |= too_old;
	}
	if (r < 0 || (!last && !any_too_old))
		return r < 0 ? r : input_refuse_empty(job->reader);
	if (lost_run && last)
		report_lost_run(db, last);
	if (job->keep_ns)
		keep_apply(db, job->keep_ns);
	totals_compute_missing(db);
	db_tune_for_queries(db);
	r = job->before_commit ? job->before_commit(db) : 0;
	return r < 0 ? r : db_script(db, "COMMIT");
}
