/* pcap-an report */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"
#include "analyze/print/json_writer.h"
#include "analyze/report/close_up.h"
#include "analyze/report/overview/overview.h"

#include <errno.h>
#include <stdlib.h>

/* After an overview, people get each run in full only if there are at most this many. */
#define RUNS_IN_FULL_MOST 4

struct report_job {
	const struct arguments *arguments;
	struct db db;
	struct windows windows;
	bool has_damage;
	FILE *page; /* NULL without --html */
	struct json_writer json;
};

static int report_overview(struct report_job *job, struct overview *overview, bool runs_follow)
{
	const struct arguments *arguments = job->arguments;
	int r = overview_gather(
		overview, &job->db,
		(struct overview_scope){ .is_window = arguments->from || arguments->to,
					 .has_damage = job->has_damage,
					 .runs_follow = runs_follow });

	if (r >= 0 && job->page)
		render_html_overview(job->page, overview, !runs_follow);
	else if (r >= 0 && arguments->json)
		render_json_overview(&job->json, overview);
	else if (r >= 0)
		render_terminal_overview(overview);
	return r;
}

/* Each run is gathered, rendered and freed before the next, so that many take no more memory. */
static int report_runs(struct report_job *job, bool after_overview)
{
	size_t count = job->windows.count;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < count; i++) {
		struct report report = { 0 };

		r = report_gather(&report, &job->db, &job->windows.items[i], GATHER_ALL);
		if (r >= 0 && !job->arguments->json)
			r = close_ups_gather(&report, &job->db);
		if (r >= 0 && job->page)
			render_html(job->page, &report, i + after_overview, count + after_overview);
		else if (r >= 0 && job->arguments->json)
			render_json(&job->json, &report, i, count);
		else if (r >= 0)
			render_terminal(&report, !i && !after_overview);
		report_free(&report);
	}
	return r;
}

static int report_all(struct report_job *job)
{
	struct overview overview = { 0 };
	bool has_overview, runs_follow;
	int r = 0;

	overview_list_hosts(&overview, &job->db);
	has_overview = overview.hosts.count > 1;
	runs_follow = !has_overview || overview.runs <= RUNS_IN_FULL_MOST ||
		      (job->arguments->json && !job->page);
	if (has_overview)
		r = report_overview(job, &overview, runs_follow);
	overview_free(&overview);
	return r >= 0 && runs_follow ? report_runs(job, has_overview) : r;
}

static int write_report(struct report_job *job)
{
	struct output output;
	int r;

	if (!job->arguments->html)
		return report_all(job);
	r = output_open(&output, job->arguments->html, HTML_SIGNATURE, job->arguments);
	if (r < 0)
		return r;
	job->page = output.file;
	r = report_all(job);
	return output_close(&output, r >= 0) < 0 ? -EIO : r;
}

int command_report(const struct arguments *arguments)
{
	struct report_job job = { arguments };
	int status = database_select(&job.db, arguments, ANY_RUNS, &job.windows);

	job.has_damage = status == STATUS_DAMAGED;
	if (status != STATUS_UNUSABLE && write_report(&job) < 0)
		status = STATUS_UNUSABLE;
	free(job.windows.items);
	db_close(&job.db);
	return status;
}
