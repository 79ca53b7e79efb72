/*
 * Each span (grid.h) is handled by itself, under a lock of its own:
 *
 * 1. It is replayed from the input together with any chunks that were kept for it (kept.h).
 * 2. Its files are replaced in each view, unless its ledger (ledger.h) shows a better reading.
 * 3. Its ledger is renewed, and if it is now settled, its chunks are dropped.
 *
 * Each step can be repeated, so an export that was killed is simply run again.
 */
#include "analyze/export/tables/span_export.h"

#include "analyze/base/message.h"
#include "analyze/export/tables/files.h"
#include "analyze/export/tables/kept.h"
#include "analyze/export/tables/ledger.h"

#include <stdlib.h>

/* One span, while it is locked. */
struct span_export {
	struct exporter *exporter;
	struct span_reading reading;
	struct ledger ledger;
	char *lock_path;
	int lock;
	size_t loaded; /* files of kept chunks that the reader has until the end */
};

static bool is_chosen(const struct layouts *layouts, const char *view)
{
	for (size_t i = 0; i < layouts->count; i++)
		if (layouts->items[i].is_chosen && !strcmp(layouts->items[i].name, view))
			return true;
	return false;
}

/* Call end_span() in every case. */
static int begin_span(struct span_export *span, struct exporter *exporter, const struct span_id *id)
{
	*span = (struct span_export){ exporter,
				      { *id, is_chosen(&exporter->layouts, "findings") } };
	need_memory(asprintf(&span->lock_path, "%s/.%s.lock", exporter->folder,
			     span_name(id).text) >= 0);
	span->lock = files_lock(span->lock_path);
	return span->lock < 0 ? span->lock : ledger_read(&span->ledger, exporter->folder, id);
}

static void end_span(struct span_export *span)
{
	for (; span->loaded; span->loaded--)
		reader_remove_last(span->exporter->job.reader);
	if (span->lock >= 0)
		files_unlock(span->lock_path, span->lock);
	reading_free(&span->reading);
	free(span->ledger.items);
	free(span->lock_path);
}

/* Whether a reading like this would replace any view's rows. */
static bool is_wanted(const struct span_export *span, int64_t held_ns, bool is_settled)
{
	const struct layouts *layouts = &span->exporter->layouts;

	for (size_t i = 0; i < layouts->count; i++)
		if (layouts->items[i].is_chosen &&
		    ledger_allows(&span->ledger, layouts->items[i].name, held_ns, is_settled))
			return true;
	return false;
}

/* Parts are joined through kept chunks. A database has none, and the user may have deleted them. */
static void tell_of_conflict(struct span_export *span)
{
	const struct layouts *layouts = &span->exporter->layouts;
	const struct span_reading *reading = &span->reading;

	for (size_t i = 0; i < layouts->count; i++) {
		if (!layouts->items[i].is_chosen ||
		    !ledger_conflicts(&span->ledger, layouts->items[i].name, reading->held))
			continue;
		message("%s has another part of span %s, which cannot be joined to this one, so only "
			"the longer is kept; export both parts together",
			span->exporter->folder, span_name(&reading->id).text);
		span->exporter->has_left_out = true;
		return;
	}
}

static int write_reading(struct span_export *span)
{
	const struct layouts *layouts = &span->exporter->layouts;
	const struct layout *ledger_table = &layouts->items[layouts->count - 1];
	struct span_reading *reading = &span->reading;
	const char *folder = span->exporter->folder;
	int r;

	span->exporter->has_read_samples |= reading->held.any;
	if (reading->held.any && !reading->is_settled)
		tell_of_conflict(span);
	if (!reading->held.any || !is_wanted(span, reading->held.ns, reading->is_settled))
		return 0;
	for (const struct layout *view = layouts->items; view < ledger_table; view++) {
		int64_t rows;

		if (!view->is_chosen || !ledger_allows(&span->ledger, view->name, reading->held.ns,
						       reading->is_settled))
			continue;
		rows = rows_export(folder, view, reading);
		if (rows < 0)
			return (int)rows;
		ledger_note(&span->ledger, view->name, reading, rows);
	}
	r = ledger_write(&span->ledger, folder, ledger_table, reading);
	return r >= 0 && ledger_is_settled(&span->ledger) ? kept_drop(folder, &reading->id) : r;
}

/*
 * The input has no sample of this span, but some of its reach. Those chunks are kept, unless the
 * span before is settled: that can only be because the run ended there.
 */
static int keep_reach(struct span_export *span, const struct run_info *run)
{
	struct exporter *exporter = span->exporter;
	const struct span_id *id = &span->reading.id;
	struct ledger before = { 0 };
	int r = id->number ? ledger_read(&before, exporter->folder,
					 &(struct span_id){ id->run, id->number - 1 })
			   : 0;
	bool is_over = ledger_is_settled(&before) && run->last_ns <= id->number * SPAN_NS;

	free(before.items);
	if (r < 0 || is_over || !is_wanted(span, INT64_MAX, false))
		return r;
	return kept_store(exporter->folder, id, exporter->job.reader, run,
			  &(struct next_runs){ 0 });
}

static int load_kept(struct span_export *span, const struct span_id *id)
{
	int r = kept_load(span->exporter->folder, id, span->exporter->job.reader);

	span->loaded += r > 0;
	return MIN(r, 0);
}

/* The host's next run may have come in an earlier export. If it has no end, it is waiting too. */
static int find_next_runs(struct span_export *span, const char *host, struct next_runs *next)
{
	struct known_runs *known = &span->exporter->known;
	struct span_ids ids = kept_list_waiting(span->exporter->folder, host);
	struct span_id latest;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ids.count; i++)
		if (!known_runs_find(known, &ids.items[i].run))
			r = load_kept(span, &ids.items[i]);
	free(ids.items);
	*next = known_runs_after(known, known_runs_find(known, &span->reading.id.run));
	if (r < 0 || !next->count)
		return r;
	/* This run may not have broken off at all: a later part of it may lie beyond a hole. */
	latest = kept_latest(span->exporter->folder, span->reading.id);
	return latest.number > span->reading.id.number ? load_kept(span, &latest) : 0;
}

static int replay_and_write(struct span_export *span, const struct run_info *run, const char *host)
{
	struct exporter *exporter = span->exporter;
	struct span_reading *reading = &span->reading;
	const struct span_id *id = &reading->id;
	struct holding holding = holding_of_run(exporter->job.reader, run);
	struct held held = grid_held(&holding, id->number);
	bool may_settle = grid_has_reach(&holding, id->number, run->ended);
	bool is_last = grid_rows(&holding, id->number).to_ns == TIME_END;
	struct next_runs next = { 0 };
	int r;

	free(holding.covered.items);
	if (!held.any)
		return keep_reach(span, run);
	if (!is_wanted(span, INT64_MAX, may_settle)) {
		exporter->has_read_samples = true;
		return 0;
	}
	r = is_last && !run->ended ? find_next_runs(span, host, &next) : 0;
	if (r >= 0)
		r = reading_replay(reading, &exporter->job, run, &next);
	if (r >= 0 && !reading->is_settled && is_wanted(span, INT64_MAX, false))
		r = kept_store(exporter->folder, id, exporter->job.reader, run, &next);
	if (r >= 0)
		r = write_reading(span);
	if (r >= 0 && reading->needs_findings)
		r = kept_set_waiting(exporter->folder, host, id, next.may_come);
	if (r >= 0 && is_last && reading->is_settled)
		r = kept_drop(exporter->folder, &(struct span_id){ id->run, id->number + 1 });
	return r;
}

int span_export_replayed(struct exporter *exporter, const struct span_id *id)
{
	struct span_export span;
	const struct outline *run;
	int r = begin_span(&span, exporter, id);

	if (r >= 0)
		r = load_kept(&span, id);
	if (r >= 0 && (run = known_runs_find(&exporter->known, &id->run)))
		r = replay_and_write(&span, run->run, run->host);
	end_span(&span);
	return r;
}

int span_export_stored(struct exporter *exporter, const struct span_id *id, int64_t recording,
		       const struct holding *holding)
{
	struct span_export span;
	int r = begin_span(&span, exporter, id);

	if (r >= 0)
		r = reading_load(&span.reading, &exporter->arguments->inputs, recording, holding);
	if (r >= 0)
		r = write_reading(&span);
	end_span(&span);
	return r;
}

int span_export_waiting(struct exporter *exporter, const char *host)
{
	struct span_ids ids = kept_list_waiting(exporter->folder, host);
	int r = 0;

	for (size_t i = 0; r >= 0 && is_chosen(&exporter->layouts, "findings") && i < ids.count;
	     i++)
		if (!known_runs_find(&exporter->known, &ids.items[i].run))
			r = span_export_replayed(exporter, &ids.items[i]);
	free(ids.items);
	return r;
}
