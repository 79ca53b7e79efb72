/* pcap-an export --tables: finds the spans (grid.h) of the input, and exports or lists each. */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/export/formats.h"
#include "analyze/export/tables/files.h"
#include "analyze/export/tables/kept.h"
#include "analyze/export/tables/span_export.h"
#include "analyze/input/database.h"
#include "analyze/input/file_type.h"
#include "analyze/input/input.h"
#include "analyze/print/json_writer.h"
#include "analyze/replay/edges.h"

#include <stdlib.h>

/* A longer run must be a mistake, and would fill the folder with a file for every hour. */
#define MAX_RUN_DAYS 3660

static bool only_lists(const struct exporter *exporter)
{
	return !strcmp(exporter->folder, "-");
}

static void list_span(struct outline *run, int64_t number, struct held held)
{
	int64_t unix_ns = held.any ? wall_time_at(outline_clock(run), held.first_ns) : UNKNOWN;
	struct json_writer out = { 0 };

	json_begin(&out, NULL, '{', true);
	json_put_string(&out, "host", outline_host(run));
	json_put_string(&out, "run", run->id.text);
	json_put_string(&out, "time", unix_ns == UNKNOWN ? NULL : utc_text(unix_ns).text);
	json_put_int(&out, "span", number);
	json_put_int(&out, "first_ns", held.any ? held.first_ns : UNKNOWN);
	json_put_int(&out, "last_ns", held.any ? held.last_ns : UNKNOWN);
	json_end(&out, '}');
}

static bool is_in_window(const struct window *window, int64_t number)
{
	return window->whole ||
	       (number >= window->from_ns / SPAN_NS && number * SPAN_NS < window->to_ns);
}

static struct holding holding_of(const struct outline *run)
{
	if (run->db)
		return (struct holding){ run->first_ns, run->last_ns,
					 edges_held(run->db, run->window.recording) };
	return holding_of_run(run->reader, run->run);
}

static int export_run(struct exporter *exporter, struct outline *run)
{
	struct holding holding = holding_of(run);
	struct span_id id = { run->id };
	int r = 0;

	outline_host(run); /* before kept chunks can move the run's end */
	for (; r >= 0 && (id.number = grid_next(&holding, id.number)) >= 0; id.number++) {
		struct held held = grid_held(&holding, id.number);

		if (!is_in_window(&run->window, id.number))
			continue;
		if (only_lists(exporter))
			list_span(run, id.number, held);
		else if (!run->db)
			r = span_export_replayed(exporter, &id);
		else if (held.any)
			r = span_export_stored(exporter, &id, run->window.recording, &holding);
	}
	if (r >= 0 && !only_lists(exporter) && !run->db)
		r = span_export_waiting(exporter, outline_host(run));
	free(holding.covered.items);
	return r;
}

/* Whether a file is there that is not an earlier export's. */
static bool is_foreign(const char *schema_path)
{
	FILE *file = fopen(schema_path, "re");
	char head[64];
	size_t size;

	if (!file)
		return false;
	size = fread(head, 1, sizeof(head), file);
	fclose(file);
	return size && !memmem(head, size, SCHEMA_SIGNATURE, strlen(SCHEMA_SIGNATURE));
}

static int write_schema(const struct exporter *exporter)
{
	FILE *scratch = output_scratch();
	struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/schema.json", exporter->folder);
	const char *lock_path = arena_printf(&arena, "%s/.schema.lock", exporter->folder);
	int r = scratch ? files_make_folder(exporter->folder) : -EIO, lock = -1;

	if (r >= 0 && is_foreign(path) && !exporter->arguments->force)
		r = fail(-EEXIST, "%s exists; choose another folder, or add --force", path);
	if (r >= 0)
		r = lock = files_lock(lock_path);
	if (r >= 0) {
		layouts_print(&exporter->layouts, scratch);
		r = files_put(path, 0666, scratch, &(struct extent){ 0, ftello(scratch) }, 1);
		files_unlock(lock_path, lock);
	}
	if (scratch)
		fclose(scratch);
	arena_free(&arena);
	return r;
}

static int export_runs(struct exporter *exporter)
{
	struct outlines *runs = &exporter->job.runs;
	int r = 0;

	for (size_t i = 0; i < runs->count; i++)
		if (runs->items[i].last_ns - runs->items[i].first_ns > MAX_RUN_DAYS * NS_PER_DAY)
			return fail(-E2BIG,
				    "run %.8s lasts over %d days, which is too long for --tables",
				    runs->items[i].id.text, MAX_RUN_DAYS);
	if (!only_lists(exporter))
		r = write_schema(exporter);
	for (size_t i = 0; r >= 0 && i < runs->count; i++)
		r = export_run(exporter, &runs->items[i]);
	if (!only_lists(exporter))
		kept_tell(exporter->folder);
	return r;
}

static int export_recordings(struct exporter *exporter)
{
	struct import_job *job = &exporter->job;
	int r = import_job_open(job, &exporter->arguments->inputs, exporter->arguments, ANY_RUNS);

	exporter->known.reader = job->reader;
	if (r >= 0)
		r = export_runs(exporter);
	if (r >= 0 && !exporter->has_read_samples && !only_lists(exporter) &&
	    !exporter->arguments->from && !exporter->arguments->to)
		r = input_refuse_empty(job->reader);
	outlines_free(&exporter->known.outlines);
	return import_job_close(job, r);
}

static int export_database(struct exporter *exporter)
{
	const struct arguments *arguments = exporter->arguments;
	struct db db;
	int status = database_load(&db, &arguments->inputs,
				   &(struct arguments){ .pcie_map = arguments->pcie_map });

	if (status == STATUS_OK) {
		exporter->job.runs = outlines_of_database(&db);
		if (db.failed || windows_choose(&exporter->job.runs, arguments, ANY_RUNS) < 0 ||
		    export_runs(exporter) < 0 || db.failed)
			status = STATUS_UNUSABLE;
		outlines_free(&exporter->job.runs);
	}
	db_close(&db);
	return status;
}

int export_tables(const struct arguments *arguments)
{
	const struct word_list *inputs = &arguments->inputs;
	struct exporter exporter = { arguments, arguments->tables };
	int status;

	if (!only_lists(&exporter) && layouts_read(&exporter.layouts, &arguments->views) < 0)
		status = STATUS_UNUSABLE;
	else if (inputs->count == 1 && file_type_at(inputs->items[0]) == FILE_DATABASE)
		status = export_database(&exporter);
	else
		status = export_recordings(&exporter);
	layouts_free(&exporter.layouts);
	return status == STATUS_OK && exporter.has_left_out ? STATUS_DAMAGED : status;
}
