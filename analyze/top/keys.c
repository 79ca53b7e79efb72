/* What each key does. Where htop has a key for something, it is the same here. */
#include "analyze/base/message.h"
#include "analyze/top/top.h"

#include <curses.h>

#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)
#define SPEED_MOST 64

const struct key_help top_help[] = {
	{ "Space Z", "Pause, or play on from here; + and - set the speed" },
	{ "← →", "Step back or on by a second; with Shift, by ten" },
	{ "[ ]  { }", "Step by a minute; go to the run before or after" },
	{ "g", "Go to a time: 14:03 by the device's clock, 90s, or -5m" },
	{ "l", "Go to the latest moment, and follow the recording" },
	{ "n p", "Go to the next or the previous finding or event" },
	{ "a", "Look for findings in all of the input, not just lately" },
	{ "w", "Save all that the input holds, as a new recording" },
	{ "Tab z", "Move the cursor to the next panel; give it the screen" },
	{ "↑ ↓ PgUp PgDn", "Move the cursor; also Home and End" },
	{ "Enter", "Go to the finding or event under the cursor" },
	{ "c", "List cgroups in place of processes, and back" },
	{ "F6 < >", "Choose the column to sort by; I inverts the order" },
	{ "P M N", "Sort by busy time, by memory, or by PID" },
	{ "F4 \\", "Filter the panel by text; a|b matches either" },
	{ "F3 /", "Search the panel" },
	{ "F1 h ?", "This help" },
	{ "F10 q", "Quit" },
	{ "?", "A figure is unknown, which is not the same as 0" },
	{ "~  ≥", "It is an estimate; it is a lower bound" },
	{ "_  ·", "In a history, nothing happened; nothing is known" },
	{ 0 },
};

static void move_cursor(struct top *top, int lines)
{
	struct sheet *sheet = top_focused(top);
	int64_t cursor = (int64_t)sheet->cursor + lines;

	sheet->cursor = MAX(MIN(cursor, (int64_t)sheet->shown - 1), 0);
}

static void turn_page(struct top *top, int pages)
{
	move_cursor(top, pages * (int)top->page);
}

static void move_focus(struct top *top, int by)
{
	const struct scene *scene = &top->player.scene;
	size_t count = scene->sheets.count, focus = top_focused(top) - scene->sheets.items;

	for (size_t tried = 0; tried < count; tried++) {
		focus = (focus + count + by) % count;
		if (scene->sheets.items[focus].lines.count) {
			top->focus = focus;
			return;
		}
	}
}

static void zoom(struct top *top, int unused UNUSED)
{
	top->is_zoomed = !top->is_zoomed;
}

static void step(struct top *top, int moments)
{
	player_move(&top->player, moments * top->player.scene.step_ns);
}

static void change_run(struct top *top, int by)
{
	if (top->player.run + by < top->player.runs.count)
		player_go_to(&top->player, top->player.run + by, 0);
	else
		message("there is no %s run", by < 0 ? "earlier" : "later");
}

static void change_speed(struct top *top, int by)
{
	struct player *player = &top->player;

	player->speed = by > 0 ? MIN(player->speed * 2, SPEED_MOST) : MAX(player->speed / 2, 1);
	if (player->mode != PLAYER_PLAYING)
		message("playing will go %d times as fast as the recording", player->speed);
}

static void play_or_pause(struct top *top, int unused UNUSED)
{
	player_play_or_pause(&top->player);
}

static void follow(struct top *top, int unused UNUSED)
{
	player_follow(&top->player);
}

static void survey(struct top *top, int unused UNUSED)
{
	player_survey(&top->player);
}

static void go_to_entry(struct top *top, const struct journal_entry *entry)
{
	if (!player_go_to_entry(&top->player, entry))
		return;
	top->told = *entry;
	top->told_ns = top->player.t_ns;
}

static void go_to_cursor(struct top *top, int unused UNUSED)
{
	const struct scene *scene = &top->player.scene;
	const struct sheet *sheet = top_focused(top);

	if (sheet == scene_journal_sheet(scene) && sheet->shown)
		go_to_entry(top, scene_entry_at(scene, sheet->cursor));
}

/* Where the player would be after going to an entry. */
struct entry_place {
	int64_t run, t_ns;
};

static int compare_places(struct entry_place a, struct entry_place b)
{
	return a.run != b.run ? (a.run > b.run) - (a.run < b.run)
			      : (a.t_ns > b.t_ns) - (a.t_ns < b.t_ns);
}

static void go_to_next_entry(struct top *top, int direction)
{
	const struct player *player = &top->player;
	const struct journal *journal = &player->scene.journal;
	struct entry_place here = { (int64_t)player->run, player->t_ns }, best_place = here;
	const struct journal_entry *best = NULL;

	for (size_t i = 0; i < journal->entries.count; i++) {
		const struct journal_entry *entry = &journal->entries.items[i];
		struct entry_place place;
		size_t run;

		if (entry->severity == SEVERITY_UNKNOWN ||
		    !player_place_of(player, entry, &run, &place.t_ns))
			continue;
		place.run = (int64_t)run;
		if (compare_places(place, here) == direction &&
		    (!best || compare_places(best_place, place) == direction)) {
			best = entry;
			best_place = place;
		}
	}
	if (best)
		go_to_entry(top, best);
	else
		message("there is no %s finding or event in the list",
			direction < 0 ? "earlier" : "later");
}

static void sort_by(struct sheet *sheet, size_t column)
{
	if (column >= sheet->column_count)
		return;
	span_copy(span_of(sheet->columns[column].title), sheet->sorted_by,
		  sizeof(sheet->sorted_by));
	sheet->is_inverted = false;
	sheet_arrange(sheet);
}

static void invert(struct top *top, int unused UNUSED)
{
	struct sheet *sheet = top_focused(top);

	sheet->is_inverted = !sheet->is_inverted;
	sheet_arrange(sheet);
}

static void open_dialog(struct top *top, int dialog)
{
	const struct sheet *sheet = top_focused(top);

	top->dialog = dialog;
	top->choice = 0;
	span_copy(span_of(dialog == DIALOG_FILTER ? sheet->filter : ""), top->typed,
		  sizeof(top->typed));
	for (size_t i = 0; dialog == DIALOG_SORT && i < sheet->column_count; i++)
		if (!strcmp(sheet->columns[i].title, sheet->sorted_by))
			top->choice = i;
}

static void save(struct top *top, int unused UNUSED)
{
	top_save(top);
}

static void quit(struct top *top, int unused UNUSED)
{
	top->quits = true;
}

static const struct key_action {
	int keys[4];
	void (*act)(struct top *top, int argument);
	int argument;
} actions[] = {
	{ { ' ', 'Z' }, play_or_pause },
	{ { '+', '=' }, change_speed, 1 },
	{ { '-' }, change_speed, -1 },
	{ { KEY_LEFT }, step, -1 },
	{ { KEY_RIGHT }, step, 1 },
	{ { KEY_SLEFT }, step, -10 },
	{ { KEY_SRIGHT }, step, 10 },
	{ { '[' }, step, -60 },
	{ { ']' }, step, 60 },
	{ { '{' }, change_run, -1 },
	{ { '}' }, change_run, 1 },
	{ { 'g' }, open_dialog, DIALOG_TIME },
	{ { 'l' }, follow },
	{ { 'n' }, go_to_next_entry, 1 },
	{ { 'p' }, go_to_next_entry, -1 },
	{ { 'a' }, survey },
	{ { 'w' }, save },
	{ { '\t' }, move_focus, 1 },
	{ { KEY_BTAB }, move_focus, -1 },
	{ { 'z' }, zoom },
	{ { KEY_UP }, move_cursor, -1 },
	{ { KEY_DOWN }, move_cursor, 1 },
	{ { KEY_PPAGE }, turn_page, -1 },
	{ { KEY_NPAGE }, turn_page, 1 },
	{ { KEY_HOME }, move_cursor, -INT32_MAX },
	{ { KEY_END }, move_cursor, INT32_MAX },
	{ { '\n' }, go_to_cursor },
	{ { KEY_F(6), '<', '>', '.' }, open_dialog, DIALOG_SORT },
	{ { 'I' }, invert },
	{ { KEY_F(4), '\\' }, open_dialog, DIALOG_FILTER },
	{ { KEY_F(3), '/' }, open_dialog, DIALOG_SEARCH },
	{ { KEY_F(1), 'h', '?' }, open_dialog, DIALOG_HELP },
	{ { KEY_F(10), 'q' }, quit },
};

/* Some keys belong to a panel, or to one of its columns. */
static void press_key_of_panel(struct top *top, int key)
{
	struct scene *scene = &top->player.scene;

	for (size_t i = 0; i < scene->sheets.count; i++) {
		struct sheet *sheet = &scene->sheets.items[i];

		for (size_t column = 0; column < sheet->column_count; column++)
			if (sheet->columns[column].sort_key == key)
				sort_by(sheet, column);
		if (sheet->panel->toggle_key != key)
			continue;
		sheet[-1].is_hidden = sheet->is_hidden;
		sheet->is_hidden = !sheet->is_hidden;
		top->focus = sheet->is_hidden ? i - 1 : i;
		top->player.is_outdated = true;
	}
}

/* Moves the cursor to the next line that matches, from @skipped lines below it and round again. */
static void search(struct top *top, size_t skipped)
{
	struct sheet *sheet = top_focused(top);

	for (size_t i = 0; i < sheet->shown; i++) {
		size_t line = (sheet->cursor + skipped + i) % sheet->shown;

		if (sheet_line_matches(sheet, &sheet->lines.items[line], top->typed)) {
			sheet->cursor = line;
			return;
		}
	}
	message("no line matches");
}

static void edit_text(char *typed, int key)
{
	size_t size = strlen(typed);

	if (key == ESCAPE || key == CONTROL('U')) {
		size = 0;
	} else if (key == KEY_BACKSPACE || key == CONTROL('H') || key == 127) {
		/* A character of UTF-8 goes as a whole. */
		while (size && (typed[--size] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key <= UINT8_MAX && size + 1 < TYPED_MOST) {
		typed[size++] = (char)key;
	}
	typed[size] = '\0';
}

static void press_in_prompt(struct top *top, int key)
{
	struct sheet *sheet = top_focused(top);

	edit_text(top->typed, key);
	if (top->dialog == DIALOG_FILTER) {
		memcpy(sheet->filter, top->typed, sizeof(sheet->filter));
		sheet_arrange(sheet);
	} else if (top->dialog == DIALOG_SEARCH) {
		search(top, key == KEY_F(3));
	} else if (key == '\n' && *top->typed) {
		player_go_to_text(&top->player, top->typed);
	}
	if (key == '\n' || key == ESCAPE)
		top->dialog = DIALOG_NONE;
}

static void press_in_list(struct top *top, int key)
{
	struct sheet *sheet = top_focused(top);
	bool sorts = top->dialog == DIALOG_SORT;

	if (key == KEY_UP)
		top->choice -= top->choice > 0;
	else if (key == KEY_DOWN)
		top->choice += !sorts || top->choice + 1 < sheet->column_count;
	else
		top->dialog = DIALOG_NONE;
	if (sorts && key == '\n')
		sort_by(sheet, top->choice);
}

static void press_on_screen(struct top *top, int key)
{
	for (const struct key_action *action = actions; action < actions + COUNT_OF(actions);
	     action++) {
		for (size_t i = 0; i < COUNT_OF(action->keys); i++) {
			if (action->keys[i] == key) {
				action->act(top, action->argument);
				return;
			}
		}
	}
	press_key_of_panel(top, key);
}

void top_press(struct top *top, int key)
{
	if (!key)
		return;
	key = key == KEY_ENTER || key == '\r' ? '\n' : key;
	top->notice[0] = '\0';
	if (top->dialog == DIALOG_NONE)
		press_on_screen(top, key);
	else if (top->dialog == DIALOG_HELP || top->dialog == DIALOG_SORT)
		press_in_list(top, key);
	else
		press_in_prompt(top, key);
}
