#include "analyze/replay/run.h"

#include "analyze/sources/log/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* The kernel slews all three clocks alike, so any change of their offsets is a step. */
#define LEAST_STEP_NS (5 * NS_PER_MS)
#define SECONDS_PER_DAY 86400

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

static bool continues(const struct clock_reading *stretch, const struct clock_reading *clock)
{
	int64_t elapsed_ns = clock->t_ns - stretch->t_ns;

	return llabs(clock->unix_ns - stretch->unix_ns - elapsed_ns) < LEAST_STEP_NS &&
	       llabs(clock->monotonic_ns - stretch->monotonic_ns - elapsed_ns) < LEAST_STEP_NS &&
	       clock->utc_offset_s == stretch->utc_offset_s;
}

static void read_clock(struct run_model *model, const struct record *record)
{
	struct clock_reading clock = {
		.t_ns = record->time_ns,
		.unix_ns = words_get(record->data, CLOCK_WORD_UNIX_NS),
		.monotonic_ns = words_get(record->data, CLOCK_WORD_MONOTONIC_NS),
		.utc_offset_s = words_get(record->data, CLOCK_WORD_UTC_OFFSET_S),
		.cpu_ns = words_get(record->data, CLOCK_WORD_CPU_NS),
	};

	if (!time_is_valid(clock.unix_ns / 2) || !time_is_valid(clock.monotonic_ns) ||
	    !time_is_valid(clock.cpu_ns) || clock.utc_offset_s < -SECONDS_PER_DAY ||
	    clock.utc_offset_s > SECONDS_PER_DAY ||
	    (model->has_clock && clock.t_ns <= model->last_clock.t_ns))
		return;
	if (!model->has_clock)
		model->first_clock = clock;
	model->last_clock = clock;
	if (!model->has_clock ||
	    !continues(&model->stretches.items[model->stretches.count - 1], &clock))
		*APPEND(model->stretches) = clock;
	model->has_clock = true;
}

static void read_mark(struct run_model *model, struct import *import, const struct step *step,
		      const struct record *record)
{
	if (!step->carried && record->time_ns < import->last_ns)
		import_problem(import, SOURCE_RUN, "late_mark", record->time_ns,
			       import->last_ns - record->time_ns,
			       "A mark comes after samples of its phase, which `summary` therefore "
			       "counts in the phase before. Move it up in the text form.");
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
	kernel_event_from_dump(import, reading);
}

void run_step(struct run_model *model, struct import *import, const struct step *step)
{
	if (step->carried)
		phases_mark_partial(&model->phases);
	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;

		if (record->kind == RECORD_CLOCK)
			read_clock(model, record);
		else if (record->kind == RECORD_MARK)
			read_mark(model, import, step, record);
		else if (record->kind == RECORD_WORK)
			phases_work(&model->phases, words_get(record->data, 0));
		else if (record->kind == RECORD_NOTE)
			read_note(import, &step->readings[i]);
		/* Work is not carried, so any that was reported since a carried mark is missing. */
		if (step->carried && record->kind == RECORD_MARK && record->time_ns < step->now_ns)
			phases_mark_partial(&model->phases);
	}
}

static void store_clock(const struct run_model *model, struct import *import)
{
	for (size_t i = 0; i < model->stretches.count; i++) {
		const struct clock_reading *clock = &model->stretches.items[i];
		int64_t from_ns = i ? MAX(clock->t_ns, import->first_ns) : import->first_ns;
		int64_t to_ns = i + 1 < model->stretches.count ? clock[1].t_ns : INT64_MAX;
		int64_t shift_ns = from_ns - clock->t_ns;

		if (from_ns < to_ns && from_ns <= import->last_ns)
			db_run(import->db,
			       "INSERT INTO stored_clock (recording, t_ns, dt_ns, unix_ns, utc_offset_s, "
			       "monotonic_ns) VALUES (?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(from_ns),
			       INT(MIN(to_ns, import->last_ns) - from_ns),
			       INT(clock->unix_ns + shift_ns), INT(clock->utc_offset_s),
			       INT(clock->monotonic_ns + shift_ns));
	}
}

/*
 * The recorder's CPU time is in the clock records, which come every few seconds. It is unknown for
 * a part of a run that has no such records near its ends.
 */
static int64_t recorder_cpu_ns(const struct run_model *model, const struct import *import)
{
	const struct clock_reading *first = &model->first_clock, *last = &model->last_clock;
	int64_t slack_ns = (import->last_ns - import->first_ns) / 20 + 50 * NS_PER_MS;

	if (last->t_ns == first->t_ns || last->t_ns < import->last_ns - slack_ns ||
	    first->t_ns < import->first_ns - slack_ns || last->cpu_ns <= first->cpu_ns)
		return UNKNOWN;
	return last->cpu_ns - (import->first_ns ? first->cpu_ns : 0);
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
	int64_t cpu_ns = recorder_cpu_ns(model, import);

	db_run(import->db,
	       "INSERT INTO stored_recordings (recording, run, host, kernel, arch, boot_id, start_ns, "
	       "first_ns, last_ns, interval_ns, samples, missed, recorder_cpu_ns, complete, ended) "
	       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), TEXT(totals->name.text),
	       SPAN(run_kernel_file(run, "hostname")), SPAN(run_kernel_file(run, "osrelease")),
	       SPAN(run_recorder_field(run, "arch")), SPAN(run_kernel_file(run, "random/boot_id")),
	       INT(import->start_ns), INT(import->first_ns), INT(import->last_ns),
	       INT(import->interval_ns ? import->interval_ns : UNKNOWN), INT(totals->samples),
	       INT(totals->missed), INT(cpu_ns), INT(totals->complete), INT(totals->ended));
	if (cpu_ns != UNKNOWN)
		summary_put(import, 0, "recorder", "recorder_cpu_ns", cpu_ns, "ns", 1);
	store_clock(model, import);
	report_unavailable_sources(import);
	if (snapshot_get(run, "running"))
		phases_mark_partial(&model->phases); /* more work may have been reported later */
	phases_finish(&model->phases, import);
}

void run_free(struct run_model *model)
{
	phases_free(&model->phases);
	free(model->stretches.items);
}
