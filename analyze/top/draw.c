/* Lays the screen out: a line of status, the panels, any notice or detail, and the keys. */
#include "analyze/base/message.h"
#include "analyze/top/table_drawing.h"
#include "analyze/top/top.h"

#include <stdlib.h>

#define DETAIL_LINES 4

static bool is_drawn(const struct sheet *sheet)
{
	return sheet->lines.count > 0;
}

struct sheet *top_focused(const struct top *top)
{
	const struct scene *scene = &top->player.scene;

	if (is_drawn(&scene->sheets.items[top->focus]))
		return &scene->sheets.items[top->focus];
	for (size_t i = 0; i < scene->sheets.count; i++)
		if (is_drawn(&scene->sheets.items[i]))
			return &scene->sheets.items[i];
	return &scene->sheets.items[top->focus];
}

static struct label whole_seconds(int64_t ns)
{
	return humanize_offset(ns / NS_PER_S * NS_PER_S);
}

static void draw_mode(struct canvas *canvas, const struct player *player)
{
	const struct run_info *run = player_run(player);

	if (player->mode == PLAYER_PAUSED)
		canvas_put(canvas, STYLE_WARNING, "PAUSED");
	else if (player->mode == PLAYER_PLAYING)
		canvas_printf(canvas, STYLE_GOOD, "PLAYING x%d", player->speed);
	else if (!run)
		canvas_put(canvas, STYLE_WARNING, "WAITING for the first sample");
	else if (player_is_silent(player))
		canvas_printf(canvas, STYLE_ALERT, "STALE: nothing for %s",
			      whole_seconds(monotonic_ns() - player->grown_ns).text);
	else if (player_is_stale(player))
		canvas_printf(canvas, STYLE_ALERT, "STALE: %s behind",
			      whole_seconds(player_lag_ns(player)).text);
	else if (player_is_live(player))
		canvas_put(canvas, STYLE_GOOD, "LIVE");
	else if (run->ended)
		canvas_put(canvas, STYLE_WARNING, "ENDED");
	else
		canvas_put(canvas, STYLE_ALERT, "STALE: the recording breaks off");
}

static void draw_status(struct canvas *canvas, const struct player *player)
{
	const struct run_info *run = player_run(player);
	const struct scene *scene = &player->scene;

	draw_mode(canvas, player);
	if (run) {
		if (reader_damage_count(player->job.reader))
			canvas_put(canvas, STYLE_ALERT, "  damaged");
		if (*scene->time.text)
			canvas_printf(canvas, STYLE_PLAIN, "  %.19s", scene->time.text);
		if (*scene->host)
			canvas_printf(canvas, STYLE_BOLD, "  %s", scene->host);
		canvas_printf(canvas, STYLE_PLAIN, "  %s",
			      humanize_offset(scene->moment.to_ns).text);
		if (player->mode != PLAYER_FOLLOWING)
			canvas_printf(canvas, STYLE_PLAIN, " of %s",
				      humanize_offset(run->last_ns).text);
		if (player->runs.count > 1)
			canvas_printf(canvas, STYLE_PLAIN, ", run %zu of %zu", player->run + 1,
				      player->runs.count);
	}
	canvas_end_line(canvas);
}

/* A run that is followed is judged as it grows. Otherwise the rules see only up to the moment. */
static bool is_partly_judged(const struct player *player, const struct journal_checkup *checkup)
{
	const struct run_info *run = player_run(player);

	if (!run || player->survey.is_done)
		return false;
	return player->runs.count > 1 || run->last_ns - run->first_ns > JUDGED_NS ||
	       (player->mode != PLAYER_FOLLOWING && checkup && checkup->to_ns < run->last_ns);
}

/* Says how far the list of findings can be trusted, since an empty one would read as an all-clear.
 */
static void draw_checkups(struct canvas *canvas, const struct top *top, size_t lines)
{
	const struct player *player = &top->player;
	const struct journal *journal = &player->scene.journal;
	const struct journal_checkup *checkup = journal_checkup_of(journal, player->scene.run.text);
	struct buffer text = { 0 };

	if (player->survey.pid)
		buffer_printf(&text, "Looking for findings in the whole input. ");
	else if (is_partly_judged(player, checkup))
		buffer_printf(&text, top->is_plain
					     ? "Only the minutes up to this moment were judged. "
					     : "Key a judges all of the input. ");
	if (checkup)
		buffer_printf(&text, "%s%s%s", checkup->unchecked, *checkup->unchecked ? " " : "",
			      journal->entries.count && !top->is_plain ? "" : checkup->checked);
	else if (player_run(player))
		buffer_printf(&text, "Nothing has been checked in this run yet.");
	canvas_paragraph(canvas, STYLE_DIM, buffer_text(&text), lines);
	buffer_free(&text);
}

/* The lines of each sheet, its heading included, out of @room in all. */
static void share_lines(const struct top *top, size_t room, size_t *lines)
{
	const struct scene *scene = &top->player.scene;
	const struct sheet *sheets = scene->sheets.items, *focused = top_focused(top);
	size_t count = scene->sheets.count, focus = focused - sheets;

	/* The cursor's sheet and the journal get their first line before the others do. */
	for (size_t turn = 0; turn < count + 2; turn++) {
		size_t i = turn == 0 ? focus : turn == 1 ? count - 1 : turn - 2;

		if (lines[i] || !is_drawn(&sheets[i]) || room < 2 || (top->is_zoomed && i != focus))
			continue;
		lines[i] = 1 + MIN(sheets[i].shown, 1);
		room -= lines[i];
	}
	/* Then each grows in turn to its brief length, then the cursor's to the full, then all. */
	for (int round = 0; round < 3; round++) {
		for (size_t before = SIZE_MAX; room && room != before;) {
			before = room;
			for (size_t i = 0; i < count && room; i++) {
				size_t most = round == 0		 ? sheets[i].panel->brief
					      : round == 2 || i == focus ? SIZE_MAX
									 : 0;
				bool grows = lines[i] && lines[i] - 1 < MIN(most, sheets[i].shown);

				lines[i] += grows;
				room -= grows;
			}
		}
	}
}

static void draw_sheets(struct canvas *canvas, struct top *top, size_t room)
{
	struct scene *scene = &top->player.scene;
	size_t *lines = allocate(scene->sheets.count * sizeof(*lines)), left_out = 0;
	bool is_stale = top->player.mode == PLAYER_FOLLOWING &&
			(player_is_stale(&top->player) || !player_is_live(&top->player));

	share_lines(top, room, lines);
	for (size_t i = 0; i < scene->sheets.count; i++) {
		struct sheet *sheet = &scene->sheets.items[i];
		bool has_cursor = !top->is_plain && sheet == top_focused(top);

		left_out += !lines[i] && is_drawn(sheet) && !top->is_zoomed;
		if (!lines[i])
			continue;
		if (top->is_plain)
			canvas_end_line(canvas);
		if (has_cursor)
			top->page = MAX(lines[i] - 1, 1);
		table_draw(canvas, scene, sheet,
			   (struct table_look){ lines[i] - 1, has_cursor, is_stale });
	}
	if (left_out)
		canvas_printf(canvas, STYLE_WARNING, "Tab shows %zu more. ", left_out);
	free(lines);
}

/* The entry whose detail is shown: the one under the cursor, or the one that was jumped to. */
static const struct journal_entry *entry_to_tell(const struct top *top)
{
	const struct scene *scene = &top->player.scene;
	const struct sheet *sheet = top_focused(top);

	if (sheet == scene_journal_sheet(scene))
		return scene_entry_at(scene, sheet->cursor);
	return *top->told.title && top->told_ns == top->player.t_ns ? &top->told : NULL;
}

static void draw_detail(struct canvas *canvas, const struct journal_entry *entry)
{
	canvas_paragraph(canvas, STYLE_BOLD, entry->title, 1);
	canvas_paragraph(canvas, STYLE_PLAIN, entry->detail, DETAIL_LINES - 1);
}

static void draw_help(struct canvas *canvas, struct top *top, size_t room)
{
	size_t count = 0;

	while (top_help[count].keys)
		count++;
	top->choice = MIN(top->choice, count - MIN(count, room));
	for (size_t i = top->choice; i < MIN(count, top->choice + room); i++) {
		canvas_field(canvas, STYLE_CHART, top_help[i].keys, 17, false);
		canvas_put(canvas, STYLE_PLAIN, top_help[i].meaning);
		canvas_end_line(canvas);
	}
}

static void draw_sort_menu(struct canvas *canvas, const struct top *top, size_t room)
{
	const struct sheet *sheet = top_focused(top);
	size_t first = top->choice + 2 > room ? top->choice + 2 - room : 0;

	canvas_field(canvas, STYLE_FOCUS, "Sort by", 24, false);
	canvas_end_line(canvas);
	for (size_t i = first; i < sheet->column_count && i + 1 < first + room; i++) {
		canvas_field(canvas, i == top->choice ? STYLE_CURSOR : STYLE_PLAIN,
			     sheet->columns[i].title, 24, false);
		canvas_end_line(canvas);
	}
}

static void draw_keys(struct canvas *canvas, const struct top *top)
{
	static const struct key_help usual[] = {
		{ "F1", "Help" },   { "F4", "Filter" },
		{ "F6", "Sort" },   { "Space", "Pause" },
		{ "←→", "Step" },   { "g", "Go to" },
		{ "l", "Latest" },  { "w", "Save" },
		{ "F10", "Quit" },  { "Tab", "Panel" },
		{ "n", "Finding" }, { "c", "Cgroups" },
		{ "F3", "Search" }, { 0 },
	};
	static const struct key_help of_menu[] = { { "Enter", "Sort" },
						   { "Esc", "Cancel" },
						   { 0 } };
	static const struct key_help of_help[] = { { "↑↓", "Scroll" },
						   { "Any key", "Back" },
						   { 0 } };
	static const struct key_help of_text[] = { { "Enter", "Done" }, { "Esc", "Clear" }, { 0 } };
	static const struct {
		const struct key_help *keys;
		const char *prompt;
	} bars[] = {
		[DIALOG_NONE] = { usual },
		[DIALOG_HELP] = { of_help },
		[DIALOG_SORT] = { of_menu },
		[DIALOG_FILTER] = { of_text, "Filter" },
		[DIALOG_SEARCH] = { of_text, "Search (F3 for the next)" },
		[DIALOG_TIME] = { of_text, "Go to (14:03, 90s or -5m)" },
	};

	for (const struct key_help *key = bars[top->dialog].keys; key->keys; key++) {
		const char *meaning = key->meaning;

		if (!strcmp(meaning, "Pause") && top->player.mode == PLAYER_PAUSED)
			meaning = "Play ";
		if (canvas->column + canvas_width_of(canvas, key->keys) + strlen(meaning) >
		    canvas->width)
			break;
		canvas_put(canvas, STYLE_BOLD, key->keys);
		canvas_put(canvas, STYLE_CURSOR, meaning);
		canvas_put(canvas, STYLE_PLAIN, " ");
	}
	if (bars[top->dialog].prompt)
		canvas_printf(canvas, STYLE_BOLD, " %s: %s_", bars[top->dialog].prompt, top->typed);
}

void top_draw(struct top *top, struct canvas *canvas)
{
	const struct journal_entry *entry = entry_to_tell(top);
	size_t notice_lines = !*top->notice					     ? 0
			      : canvas_width_of(canvas, top->notice) > canvas->width ? 3
										     : 1;
	size_t below = 2 + notice_lines + (entry ? DETAIL_LINES : 0);
	size_t room = MAX(canvas->height, below + 3) - below - 1;

	draw_status(canvas, &top->player);
	if (top->is_plain) {
		draw_sheets(canvas, top, SIZE_MAX - 1);
		canvas_end_line(canvas);
		draw_checkups(canvas, top, SIZE_MAX);
		return;
	}
	if (top->dialog == DIALOG_HELP) {
		draw_help(canvas, top, MAX(canvas->height, 3) - 2);
	} else if (top->dialog == DIALOG_SORT) {
		draw_sort_menu(canvas, top, MAX(canvas->height, 4) - 2);
	} else {
		draw_sheets(canvas, top, room);
		draw_checkups(canvas, top, room + 2 - MIN(canvas->line, room + 1));
		canvas->column = 0;
		canvas->line = room + 2;
		if (entry)
			draw_detail(canvas, entry);
		canvas->line = MAX(canvas->height, notice_lines + 1) - notice_lines - 1;
		canvas_paragraph(canvas, STYLE_WARNING, top->notice, notice_lines);
	}
	canvas->column = 0;
	canvas->line = MAX(canvas->height, 2) - 1;
	draw_keys(canvas, top);
}
