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

static int gather_runs(struct reports *reports, struct db *db, const struct windows *windows,
		       const struct arguments *arguments)
{
	int r = 0;

	for (size_t i = 0; r >= 0 && i < windows->count; i++) {
		struct report *report = APPEND(*reports);

		r = report_gather(report, db, &windows->items[i], GATHER_ALL);
		if (r >= 0 && !arguments->json)
			r = close_ups_gather(report, db);
	}
	return r;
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
	struct windows windows = { 0 };
	struct db db = { 0 };
	int status;

	status = database_select(&db, arguments, ANY_RUNS, &windows);
	if (status != STATUS_UNUSABLE && (gather_runs(&reports, &db, &windows, arguments) < 0 ||
					  render(&reports, arguments) < 0))
		status = STATUS_UNUSABLE;
	for (size_t i = 0; i < reports.count; i++)
		report_free(&reports.items[i]);
	free(reports.items);
	free(windows.items);
	db_close(&db);
	return status;
}
