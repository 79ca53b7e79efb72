/* pcap-an report */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"
#include "analyze/report/close_up.h"

#include <errno.h>
#include <stdlib.h>

struct reports {
	ARRAY(struct report);
};

static int gather_run(struct reports *reports, struct db *db, int64_t recording,
		      const struct arguments *arguments)
{
	struct report *report;
	struct window window;
	int r = window_resolve(db, recording, arguments, &window);

	if (r < 0)
		return r;
	report = APPEND(*reports);
	r = report_gather(report, db, &window, GATHER_ALL);
	return r < 0 || arguments->json ? r : close_ups_gather(report, db);
}

/* A time belongs to one run, so with --from or --to the run has to be clear. */
static int gather_runs(struct reports *reports, struct db *db, const struct arguments *arguments)
{
	int64_t recording;
	sqlite3_stmt *row;
	int r = 0;

	if (arguments->run || arguments->from || arguments->to) {
		r = window_recording(db, arguments, &recording);
		return r < 0 ? r : gather_run(reports, db, recording, arguments);
	}
	row = db_query(db, "SELECT recording FROM recordings ORDER BY recording");
	while (r >= 0 && db_next(db, row))
		r = gather_run(reports, db, column_int(row, 0), arguments);
	if (r < 0 || db->failed)
		return -EIO;
	return reports->count ? 0 : fail(-ENOENT, "%s holds no run", arguments->inputs.items[0]);
}

static int render(const struct reports *reports, const struct arguments *arguments)
{
	struct output output;
	int r;

	if (arguments->html) {
		r = output_open(&output, arguments->html, HTML_SIGNATURE, arguments);
		if (r < 0)
			return r;
		render_html(output.file, reports->items, reports->count);
		return output_close(&output, true);
	}
	if (arguments->json)
		render_json(reports->items, reports->count);
	for (size_t i = 0; !arguments->json && i < reports->count; i++)
		render_terminal(&reports->items[i], !i);
	return 0;
}

int command_report(const struct arguments *arguments)
{
	struct reports reports = { 0 };
	struct db db = { 0 };
	int status;

	status = database_load(&db, &arguments->inputs, arguments);
	if (status != STATUS_UNUSABLE &&
	    (gather_runs(&reports, &db, arguments) < 0 || render(&reports, arguments) < 0))
		status = STATUS_UNUSABLE;
	for (size_t i = 0; i < reports.count; i++)
		report_free(&reports.items[i]);
	free(reports.items);
	db_close(&db);
	return status;
}
