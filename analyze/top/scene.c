#include "analyze/top/scene.h"

#include "analyze/module.h"
#include "analyze/replay/totals.h"

#include <stdlib.h>

/* The rules cost far more than a refresh, and most of them need 5 s of evidence anyway. */
#define JUDGE_EVERY_NS (20 * NS_PER_S)
/* An event has them applied sooner, but a storm of events not much more often than this. */
#define JUDGE_NEWS_EVERY_NS (2 * NS_PER_S)
/* A later reading can still change rows this young: an idle xe client is read only every 5 s. */
#define UNSETTLED_NS (6 * NS_PER_S)

static const struct panel journal_panel = {
	.columns = { { "When" }, { "Kind", .spare = 1 }, { "Findings and events" } },
	.brief = 3,
};

static int compare_sheets(const void *left, const void *right)
{
	const struct sheet *a = left, *b = right;

	return a->panel->order - b->panel->order;
}

int scene_open(struct scene *scene)
{
	*scene = (struct scene){ .step_ns = NS_PER_S };
	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct top_offer *offer = modules[source]->top;

		for (const struct panel *panel = offer ? offer->panels : NULL; panel && panel->sql;
		     panel++)
			sheet_start(APPEND(scene->sheets), panel, source);
	}
	if (scene->sheets.count)
		qsort(scene->sheets.items, scene->sheets.count, sizeof(struct sheet),
		      compare_sheets);
	sheet_start(APPEND(scene->sheets), &journal_panel, SOURCE_RUN);
	return workspace_open(&scene->workspace);
}

void scene_close(struct scene *scene)
{
	for (size_t i = 0; i < scene->sheets.count; i++)
		sheet_free(&scene->sheets.items[i]);
	free(scene->sheets.items);
	journal_free(&scene->journal);
	workspace_close(&scene->workspace);
}

struct sheet *scene_journal_sheet(const struct scene *scene)
{
	return &scene->sheets.items[scene->sheets.count - 1];
}

const struct journal_entry *scene_entry_at(const struct scene *scene, size_t line)
{
	const struct sheet *sheet = scene_journal_sheet(scene);
	uint64_t index;

	if (line >= sheet->shown ||
	    span_to_u64(span_of(sheet->lines.items[line].key), 10, &index) < 0)
		return NULL;
	return &scene->journal.entries.items[index];
}

/* The run on the screen comes first, and in it the newest. What is merely unmeasured comes last. */
static int compare_entries(const void *left, const void *right, void *arg)
{
	const struct journal_entry *a = left, *b = right;
	const struct scene *scene = arg;
	const int order[] = {
		(a->severity == SEVERITY_UNKNOWN) - (b->severity == SEVERITY_UNKNOWN),
		!strcmp(b->run.text, scene->run.text) - !strcmp(a->run.text, scene->run.text),
		strcmp(a->run.text, b->run.text) ? strcmp(b->time.text, a->time.text) : 0,
		strcmp(a->run.text, b->run.text),
		(a->t_ns < b->t_ns) - (a->t_ns > b->t_ns),
		a->is_event - b->is_event,
		strcmp(a->title, b->title),
	};

	for (size_t i = 0; i < COUNT_OF(order); i++)
		if (order[i])
			return order[i];
	return 0;
}

/* The time of day, with the date if that is not the moment's. */
static const char *time_of_entry(const struct scene *scene, const struct journal_entry *entry,
				 struct arena *arena)
{
	const size_t date_size = strlen("2026-03-01 "), time_size = strlen("14:03:07");
	size_t start = strncmp(entry->time.text, scene->time.text, date_size) ? 0 : date_size;
	const char *mark = entry->may_be_older ? "≤" : "";

	if (!*entry->time.text)
		return arena_printf(arena, "%s%s", mark, humanize_offset(entry->t_ns).text);
	return arena_printf(arena, "%s%.*s", mark, (int)(date_size + time_size - start),
			    entry->time.text + start);
}

void scene_list_journal(struct scene *scene)
{
	struct sheet *sheet = scene_journal_sheet(scene);
	struct journal *journal = &scene->journal;

	sheet_clear(sheet);
	if (journal->entries.count)
		qsort_r(journal->entries.items, journal->entries.count,
			sizeof(struct journal_entry), compare_entries, scene);
	for (size_t i = 0; i < journal->entries.count; i++) {
		const struct journal_entry *entry = &journal->entries.items[i];
		struct sheet_line *line =
			sheet_add_line(sheet, arena_printf(&sheet->arena, "%zu", i));

		line->cells[0].value = CELL_TEXT(time_of_entry(scene, entry, &sheet->arena));
		line->cells[1].value =
			CELL_TEXT(entry->is_event ? "event" : severity_name(entry->severity));
		line->cells[2].value = CELL_TEXT(arena_printf(
			&sheet->arena, "%s%s", entry->is_partial ? "In part: " : "", entry->title));
	}
	sheet_arrange(sheet);
}

static sqlite3_stmt *query_span(struct scene *scene, const struct sheet *sheet, const char *sql,
				struct time_span span)
{
	int64_t start_ns =
		workspace_sample_at(&scene->workspace, sheet->source, span.from_ns).from_ns;
	const int64_t values[] = { WORKSPACE_RUN, span.from_ns, span.to_ns, start_ns };
	sqlite3_stmt *query = db_query(&scene->workspace.db, sql);

	for (int i = 0; i < MIN(sqlite3_bind_parameter_count(query), (int)COUNT_OF(values)); i++)
		sqlite3_bind_int64(query, i + 1, values[i]);
	return query;
}

/* The slots of the history from @since_ns on are read again. */
static void read_sheets(struct scene *scene, int64_t since_ns)
{
	struct time_span past = { MAX(since_ns, 0) / scene->step_ns * scene->step_ns,
				  scene->moment.to_ns };
	struct db *db = &scene->workspace.db;

	for (struct sheet *sheet = scene->sheets.items; sheet->panel->sql; sheet++) {
		const struct panel *panel = sheet->panel;

		if (sheet->is_hidden)
			sheet_clear(sheet);
		else
			sheet_read(sheet, db, query_span(scene, sheet, panel->sql, scene->moment));
		if (panel->history_sql)
			history_read(&sheet->history, scene->step_ns, past, db,
				     query_span(scene, sheet, panel->history_sql, past));
	}
}

/*
 * Sources do not wait for each other, so a run that has not ended may lack the newest samples of a
 * slower one. Returns the time up to which all have come, but waits for none longer than a moment.
 */
static int64_t complete_until_ns(struct scene *scene, int64_t last_ns)
{
	int64_t until_ns = last_ns;

	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct model *model = modules[source]->model;
		int64_t end_ns;

		if (!model || model->is_slow)
			continue;
		end_ns = workspace_sample_at(&scene->workspace, source, last_ns).to_ns;
		if (end_ns >= last_ns - scene->step_ns)
			until_ns = MIN(until_ns, end_ns);
	}
	return until_ns;
}

static void read_run(struct scene *scene, const struct run_info *run, int64_t t_ns)
{
	struct db *db = &scene->workspace.db;
	sqlite3_stmt *row = db_query(
		db, "SELECT first_ns, first_ns + duration_ns, interval_ns, host FROM recordings");

	scene->moment = (struct time_span){ t_ns - scene->step_ns, t_ns };
	while (db_next(db, row)) {
		int64_t first_ns = column_int(row, 0), last_ns = column_int(row, 1);

		scene->step_ns = MAX(column_int(row, 2), NS_PER_S);
		if (!run->ended)
			last_ns = complete_until_ns(scene, last_ns);
		scene->moment.to_ns = MIN(MAX(t_ns, first_ns + scene->step_ns), last_ns);
		scene->moment.from_ns = MAX(scene->moment.to_ns - scene->step_ns, first_ns);
		span_copy(span_of(column_text(row, 3)), scene->host, sizeof(scene->host));
	}
	scene->time = journal_wall_time(db, WORKSPACE_RUN, scene->moment.to_ns);
}

/* A young run soon has more to go by than the rules had, so it is judged whenever it has doubled.
 */
static bool is_judging_due(const struct scene *scene, const struct run_info *run, int64_t t_ns)
{
	int64_t every_ns = scene->has_news ? JUDGE_NEWS_EVERY_NS : JUDGE_EVERY_NS;

	if (scene->judged_ns == UNKNOWN || t_ns < scene->judged_ns)
		return true;
	return t_ns - scene->judged_ns >=
	       MIN(every_ns, MAX(scene->judged_ns - run->first_ns, 2 * scene->step_ns));
}

static void judge(struct scene *scene, const struct run_info *run)
{
	struct db *db = &scene->workspace.db;

	totals_compute(db, WORKSPACE_RUN);
	journal_judge(&scene->journal, db, WORKSPACE_RUN, run, scene->moment.to_ns - NS_PER_MINUTE);
	scene->judged_ns = scene->moment.to_ns;
	scene->has_news = false;
}

/* From when the history must be read, if the moment moves to @t_ns of @run. */
static int64_t move_history(struct scene *scene, const struct run_name *run, int64_t t_ns)
{
	int64_t oldest_ns = t_ns - (HISTORY_SLOTS - 1) * scene->step_ns;
	int64_t before_ns = scene->moment.to_ns;

	if (!strcmp(run->text, scene->run.text) && t_ns >= before_ns && before_ns > oldest_ns)
		return MAX(before_ns - scene->step_ns, oldest_ns);
	for (size_t i = 0; i < scene->sheets.count; i++)
		history_free(&scene->sheets.items[i].history);
	scene->judged_ns = UNKNOWN;
	return oldest_ns;
}

int scene_show(struct scene *scene, const struct import_job *job, const struct run_info *run,
	       int64_t t_ns, bool judges)
{
	struct run_name name = run_name(&run->run);
	int64_t step_ns = scene->step_ns, since_ns = move_history(scene, &name, t_ns);
	bool judges_now = judges && is_judging_due(scene, run, t_ns);
	struct time_span span = { since_ns - step_ns, t_ns };
	int r;

	if (judges_now) {
		since_ns = MIN(since_ns, t_ns - JUDGE_EVERY_NS - UNSETTLED_NS);
		span.from_ns = MIN(span.from_ns, t_ns - JUDGED_NS);
	}
	r = workspace_replay(&scene->workspace, job, run, span, !judges_now);
	if (r < 0)
		return r;
	read_run(scene, run, t_ns);
	scene->run = (struct run_name){ "" };
	if (scene->step_ns != step_ns)
		return scene_show(scene, job, run, t_ns, judges);
	scene->run = name;
	read_sheets(scene, since_ns);

	/* An event may be dated before the run, or after its last sample. */
	span.from_ns = span.from_ns <= run->first_ns ? TIME_START : span.from_ns - UNSETTLED_NS;
	span.to_ns = t_ns >= run->last_ns ? TIME_END : span.to_ns;
	scene->has_news |=
		journal_read_events(&scene->journal, &scene->workspace.db, WORKSPACE_RUN, span);
	if (judges_now && r)
		judge(scene, run);
	scene_list_journal(scene);
	if (scene->workspace.db.failed)
		return -EIO;
	return judges && !judges_now && is_judging_due(scene, run, t_ns)
		       ? scene_show(scene, job, run, t_ns, judges)
		       : 0;
}
