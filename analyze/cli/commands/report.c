/* pcap-an report */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"
#include "analyze/print/json_writer.h"
#include "analyze/report/close_up.h"

#include <errno.h>
#include <stdlib.h>

/* Each run is gathered, rendered and freed before the next, so that many take no more memory. */
static int report_runs(struct db *db, const struct windows *windows,
		       const struct arguments *arguments, FILE *page)
{
	struct json_writer json = { 0 };
	int r = 0;

	for (size_t i = 0; r >= 0 && i < windows->count; i++) {
		struct report report = { 0 };

		r = report_gather(&report, db, &windows->items[i], GATHER_ALL);
		if (r >= 0 && !arguments->json)
			r = close_ups_gather(&report, db);
		if (r >= 0 && page)
			render_html(page, &report, i, windows->count);
		else if (r >= 0 && arguments->json)
			render_json(&json, &report, i, windows->count);
		else if (r >= 0)
			render_terminal(&report, !i);
		report_free(&report);
	}
	return r;
}

static int write_report(struct db *db, const struct windows *windows,
			const struct arguments *arguments)
{
	struct output output;
	int r;

	if (!arguments->html)
		return report_runs(db, windows, arguments, NULL);
	r = output_open(&output, arguments->html, HTML_SIGNATURE, arguments);
	if (r < 0)
		return r;
	r = report_runs(db, windows, arguments, output.file);
	return output_close(&output, r >= 0) < 0 ? -EIO : r;
}

int command_report(const struct arguments *arguments)
{
	struct windows windows = { 0 };
	struct db db = { 0 };
	int status;

	status = database_select(&db, arguments, ANY_RUNS, &windows);
	if (status != STATUS_UNUSABLE && write_report(&db, &windows, arguments) < 0)
		status = STATUS_UNUSABLE;
	free(windows.items);
	db_close(&db);
	return status;
}
