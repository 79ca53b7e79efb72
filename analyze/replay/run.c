#include "analyze/replay/run.h"

#include "analyze/module.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct span run_recorder_field(const struct snapshot *run, const char *key)
{
	struct span value = { 0 };

	span_field(snapshot_data(run, RECORD_NOTE, "recorder"), key, &value);
	return value;
}

struct span run_kernel_file(const struct snapshot *run, const char *name)
{
	return span_trim(snapshot_data(run, RECORD_FILE, "/proc/sys/kernel/%s", name));
}

int run_source_error(const struct snapshot *run, unsigned source, struct span *status)
{
	struct span note = snapshot_data(run, RECORD_NOTE, "source/%s", source_name(source)), text;
	uint64_t error;

	*status = span_of("");
	span_field(note, "status", status);
	if (!span_field(note, "errno", &text) || span_to_u64(text, 10, &error) < 0)
		return -1;
	return (int)MIN(error, INT32_MAX);
}

int64_t run_source_opened_ns(const struct snapshot *run, unsigned source)
{
	const struct entry *note;
	char name[32];

	snprintf(name, sizeof(name), "source/%s", source_name(source));
	note = snapshot_get(run, name);
	return note ? entry_record(note).time_ns : 0;
}

static void read_clock(struct run_model *model, struct import *import, const struct record *record)
{
	struct clock_reading clock;

	if (clock_parse(record, &clock) && clock_log_add(&model->clock, &clock))
		db_run_later(
			import->db,
			"INSERT INTO stored_recorder_cpu (recording, t_ns, cpu_ns) VALUES (?, ?, ?)",
			INT(import->recording), INT(clock.t_ns), INT(clock.cpu_ns));
}

static void read_mark(struct run_model *model, struct import *import, const struct step *step,
		      const struct record *record)
{
	if (!step->carried && record->time_ns < import->last_ns)
		import_problem(
			import, SOURCE_RUN, "late_mark", record->time_ns,
			import->last_ns - record->time_ns,
			"A mark comes after samples of its phase, which `summary` may therefore "
			"count in the phase before. Move it up in the text form.");
	phases_mark(&model->phases, import, record, step->carried);
}

static void read_note(struct import *import, const struct reading *reading)
{
	const struct record *record = &reading->record;
	int64_t interval_ns;

	if (!strcmp(record->name, "recorder") &&
	    span_to_i64(run_recorder_field(import->run, "interval_ns"), &interval_ns) >= 0 &&
	    time_is_valid(interval_ns))
		import->interval_ns = interval_ns;
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->read_run_note)
			modules[source]->read_run_note(import, reading);
}

void run_step(struct run_model *model, struct import *import, const struct step *step)
{
	if (step->carried)
		phases_work(&model->phases, import, step->now_ns, UNKNOWN);
	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;

		if (record->kind == RECORD_CLOCK)
			read_clock(model, import, record);
		else if (record->kind == RECORD_MARK)
			read_mark(model, import, step, record);
		else if (record->kind == RECORD_WORK)
			phases_work(&model->phases, import, step->now_ns,
				    (int64_t)words_get(record->data, 0));
		else if (record->kind == RECORD_NOTE)
			read_note(import, &step->readings[i]);
		else if (record->kind == RECORD_GONE)
			model->stopped |= !strcmp(record->name, "running");
		/* Work is not carried, so any that was reported since a carried mark is missing. */
		if (step->carried && record->kind == RECORD_MARK && record->time_ns < step->now_ns)
			phases_work(&model->phases, import, step->now_ns, UNKNOWN);
	}
}

static void store_clock(const struct run_model *model, struct import *import)
{
	struct clock_rows rows = clock_log_rows(&model->clock, import->first_ns, import->last_ns);

	for (size_t i = 0; i < rows.count; i++)
		db_run(import->db,
		       "INSERT INTO stored_clock (recording, t_ns, dt_ns, unix_ns, utc_offset_s, "
		       "monotonic_ns) VALUES (?, ?, ?, ?, ?, ?)",
		       INT(import->recording), INT(rows.items[i].t_ns), INT(rows.items[i].dt_ns),
		       INT(rows.items[i].unix_ns), INT(rows.items[i].utc_offset_s),
		       INT(rows.items[i].monotonic_ns));
	free(rows.items);
}

static void report_unavailable_sources(struct import *import)
{
	for (unsigned source = SOURCE_RUN + 1; source < SOURCE_KNOWN; source++) {
		struct span status;
		int error = run_source_error(import->run, source, &status);

		if (error > 0 && error != ENODEV)
			import_problem(import, source, "unavailable", import->first_ns,
				       import->last_ns - import->first_ns, "Not recorded: %.*s",
				       SPAN_ARGS(status));
	}
}

void run_finish(struct run_model *model, struct import *import, const struct run_totals *totals)
{
	const struct snapshot *run = import->run;

	db_run(import->db,
	       "INSERT INTO stored_recordings (recording, run, host, kernel, arch, boot_id, start_ns, "
	       "first_ns, last_ns, interval_ns, complete, ended, running, finished) "
	       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), TEXT(totals->name.text),
	       SPAN(run_kernel_file(run, "hostname")), SPAN(run_kernel_file(run, "osrelease")),
	       SPAN(run_recorder_field(run, "arch")), SPAN(run_kernel_file(run, "random/boot_id")),
	       INT(import->start_ns), INT(import->first_ns), INT(import->last_ns),
	       INT(import->interval_ns ? import->interval_ns : UNKNOWN), INT(totals->complete),
	       INT(totals->ended), INT(snapshot_get(run, "running") != NULL),
	       INT(totals->ended && model->stopped));
	store_clock(model, import);
	report_unavailable_sources(import);
	phases_store(&model->phases, import);
}

void run_free(struct run_model *model)
{
	phases_free(&model->phases);
	free(model->clock.items);
}
