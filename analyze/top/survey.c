#include "analyze/top/survey.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child writes first. The journal's entries follow it. */
struct survey_result {
	struct journal journal;
	char complaint[240]; /* its last message */
};

static struct survey_result outcome;

static void keep_complaint(const char *text)
{
	span_copy(span_of(text), outcome.complaint, sizeof(outcome.complaint));
}

static int survey_all(struct import_job job, struct journal *journal)
{
	struct db db;
	int r = database_begin_private(&db, "");

	job.runs = outlines_of_reader(job.reader);
	if (r >= 0)
		r = import_job_run(&job, &db);
	for (size_t i = 0; r >= 0 && i < job.runs.count; i++) {
		journal_read_events(journal, &db, job.runs.items[i].window.recording, ALL_TIME);
		journal_judge(journal, &db, job.runs.items[i].window.recording, TIME_END);
	}
	return db.failed ? -EIO : r;
}

/* The child shares the terminal and the databases' files with its parent, so it closes nothing. */
static _Noreturn void run_child(const struct import_job *job, FILE *result)
{
	const struct journal *journal = &outcome.journal;
	int r;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGTSTP, SIG_DFL);
	message_divert(keep_complaint);
	r = survey_all(*job, &outcome.journal);
	fwrite(&outcome, sizeof(outcome), 1, result);
	if (journal->entries.count)
		fwrite(journal->entries.items, sizeof(*journal->entries.items),
		       journal->entries.count, result);
	_exit(r < 0 || fflush(result) || ferror(result) ? STATUS_UNUSABLE : STATUS_OK);
}

void survey_start(struct survey *survey, const struct import_job *job)
{
	if (survey->pid || !(survey->result = output_scratch()))
		return;
	survey->pid = fork();
	if (!survey->pid)
		run_child(job, survey->result);
	if (survey->pid < 0) {
		message("cannot look for earlier findings: %s", strerror(errno));
		survey->pid = 0;
		fclose(survey->result);
	}
}

bool survey_collect(struct survey *survey, struct journal *journal)
{
	struct survey_result result = { 0 };
	struct journal_entry entry;
	int status;

	if (!survey->pid || waitpid(survey->pid, &status, WNOHANG) != survey->pid)
		return false;
	survey->pid = 0;
	rewind(survey->result);
	survey->is_done = fread(&result, sizeof(result), 1, survey->result) && !status;
	if (survey->is_done) {
		journal_free(journal);
		*journal = result.journal;
		memset(&journal->entries, 0, sizeof(journal->entries));
		while (fread(&entry, sizeof(entry), 1, survey->result))
			*APPEND(journal->entries) = entry;
	} else {
		message("the search for all findings failed: %s",
			*result.complaint ? result.complaint
					  : "it was killed, or the disk is full");
	}
	fclose(survey->result);
	return survey->is_done;
}

void survey_stop(struct survey *survey)
{
	if (!survey->pid)
		return;
	kill(survey->pid, SIGKILL);
	waitpid(survey->pid, NULL, 0);
	fclose(survey->result);
	survey->pid = 0;
}
