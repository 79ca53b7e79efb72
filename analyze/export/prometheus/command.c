/* pcap-an export --prometheus. */
#include "analyze/base/message.h"
#include "analyze/export/formats.h"
#include "analyze/export/prometheus/target.h"
#include "analyze/input/database.h"
#include "analyze/input/file_type.h"

static int export_recordings(struct target *target)
{
	const struct arguments *arguments = target->arguments;
	struct update_input input = { .paths = &arguments->inputs };
	int r = import_job_open(&input.job, input.paths, arguments, ANY_RUNS);

	return import_job_close(&input.job, r < 0 ? r : target_write(target, &input));
}

static int export_database(struct target *target)
{
	const struct arguments *arguments = target->arguments;
	struct update_input input = { .paths = &arguments->inputs, .is_database = true };
	const struct arguments all_runs = { .pcie_map = arguments->pcie_map };
	struct db db;
	int status = database_load(&db, input.paths, &all_runs);

	if (status == STATUS_OK) {
		input.job.runs = outlines_of_database(&db);
		if (db.failed || windows_choose(&input.job.runs, arguments, ANY_RUNS) < 0 ||
		    target_write(target, &input) < 0)
			status = STATUS_UNUSABLE;
	}
	outlines_free(&input.job.runs);
	db_close(&db);
	return status;
}

static const char *why_not_follow(const struct arguments *arguments, bool is_database)
{
	if (arguments->inputs.count > 1 || is_database)
		return "--follow takes one ring, recording or pipe";
	if (arguments->run || arguments->host || arguments->from || arguments->to)
		return "--follow takes all of its input, so it goes without --run, --host, --from and --to";
	if (!strcmp(arguments->prometheus, "-"))
		return "--follow replaces its output again and again; name a file";
	return NULL;
}

int export_prometheus(const struct arguments *arguments)
{
	const struct word_list *inputs = &arguments->inputs;
	bool is_database = inputs->count == 1 && file_type_at(inputs->items[0]) == FILE_DATABASE;
	const char *complaint = arguments->follow ? why_not_follow(arguments, is_database) : NULL;
	struct target target;
	int status;

	if (complaint)
		return fail(STATUS_UNUSABLE, "%s", complaint);
	if (target_open(&target, arguments) < 0)
		status = STATUS_UNUSABLE;
	else if (arguments->follow)
		status = target_follow(&target);
	else
		status = is_database ? export_database(&target) : export_recordings(&target);
	target_close(&target);
	return status;
}
