#include "analyze/top/survey.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the child writes first. The journal's checkups follow it, and then its entries. */
struct survey_result {
	size_t checkups;
	char complaint[240]; /* its last message */
};

static struct survey_result outcome;

static void keep_complaint(const char *text)
{
	span_copy(span_of(text), outcome.complaint, sizeof(outcome.complaint));
}

static int survey_all(struct import_job job, struct outlines runs, struct journal *journal)
{
	struct db db;
	int r = database_begin_private(&db, "");

	job.runs = runs;
	if (r >= 0)
		r = import_job_run(&job, &db);
	for (size_t i = 0; r >= 0 && i < job.runs.count; i++) {
		journal_read_events(journal, &db, job.runs.items[i].window.recording, ALL_TIME);
		journal_judge(journal, &db, job.runs.items[i].window.recording,
			      job.runs.items[i].run, TIME_END);
	}
	return db.failed ? -EIO : r;
}

/* The child shares the terminal and the databases' files with its parent, so it closes nothing. */
static _Noreturn void run_child(const struct survey *survey, const struct import_job *job)
{
	FILE *result = survey->result;
	struct journal journal = { 0 };
	int r;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGTSTP, SIG_DFL);
	message_divert(keep_complaint);
	/* Lack of memory is told there, and would be written across the screen. */
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	r = survey_all(*job, survey->runs, &journal);
	outcome.checkups = journal.checkups.count;
	fwrite(&outcome, sizeof(outcome), 1, result);
	for (size_t i = 0; i < journal.checkups.count; i++)
		fwrite(&journal.checkups.items[i], sizeof(struct journal_checkup), 1, result);
	for (size_t i = 0; i < journal.entries.count; i++)
		fwrite(&journal.entries.items[i], sizeof(struct journal_entry), 1, result);
	_exit(r < 0 || fflush(result) || ferror(result) ? STATUS_UNUSABLE : STATUS_OK);
}

static void clean_up(struct survey *survey)
{
	survey->pid = 0;
	fclose(survey->result);
	outlines_free(&survey->runs);
}

void survey_start(struct survey *survey, const struct import_job *job, struct outlines runs)
{
	if (survey->pid || !(survey->result = output_scratch())) {
		outlines_free(&runs);
		return;
	}
	survey->runs = runs;
	survey->pid = fork();
	if (!survey->pid)
		run_child(survey, job);
	if (survey->pid < 0) {
		message("cannot look for earlier findings: %s", strerror(errno));
		clean_up(survey);
	}
}

static bool has_covered(const struct survey *survey, const struct journal_entry *entry)
{
	for (size_t i = 0; i < survey->runs.count; i++) {
		const struct outline *run = &survey->runs.items[i];

		if (!strcmp(run->id.text, entry->run.text))
			return entry->t_ns >= run->first_ns &&
			       entry->t_ns + entry->dt_ns <= run->last_ns;
	}
	return false;
}

/* What came after the survey's start stays in the journal, and so does what a ring has dropped. */
static void take_result(const struct survey *survey, size_t checkups, struct journal *journal)
{
	struct journal_checkup checkup;
	struct journal found = { 0 };
	struct journal_entry entry;

	while (found.checkups.count < checkups &&
	       fread(&checkup, sizeof(checkup), 1, survey->result))
		*APPEND(found.checkups) = checkup;
	while (fread(&entry, sizeof(entry), 1, survey->result))
		*APPEND(found.entries) = entry;
	for (size_t i = 0; i < journal->entries.count; i++)
		if (!has_covered(survey, &journal->entries.items[i]))
			journal_add_if_new(&found, &journal->entries.items[i]);
	journal_free(journal);
	*journal = found;
}

bool survey_collect(struct survey *survey, struct journal *journal)
{
	struct survey_result result = { 0 };
	int status;

	if (!survey->pid || waitpid(survey->pid, &status, WNOHANG) != survey->pid)
		return false;
	rewind(survey->result);
	survey->is_done = fread(&result, sizeof(result), 1, survey->result) && !status;
	if (survey->is_done)
		take_result(survey, result.checkups, journal);
	else
		message("the search for all findings failed: %s",
			*result.complaint ? result.complaint
					  : "it was killed, or memory or the disk is full");
	clean_up(survey);
	return survey->is_done;
}

void survey_stop(struct survey *survey)
{
	if (!survey->pid)
		return;
	kill(survey->pid, SIGKILL);
	waitpid(survey->pid, NULL, 0);
	clean_up(survey);
}
