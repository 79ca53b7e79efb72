/*
 * pcap-an top. The parts, from the input to the terminal:
 *
 *   live/feed.h   follows the input       scene.h      replays a moment into sheets and a journal
 *   player.h      chooses the moment      draw.c       lays all that out on a canvas
 *   keys.c        obeys the user          terminal.c   shows the canvas, and waits for what is next
 */
#pragma once

#include "analyze/top/canvas.h"
#include "analyze/top/player.h"

enum dialog {
	DIALOG_NONE,
	DIALOG_HELP,
	DIALOG_SORT,
	DIALOG_FILTER,
	DIALOG_SEARCH,
	DIALOG_TIME,
};

struct top {
	struct player player;
	bool is_plain; /* the screen is printed, so it has no cursor and no keys */
	bool quits;

	size_t focus;	/* the sheet that has the cursor */
	bool is_zoomed; /* that sheet has the whole screen */
	size_t page;	/* how many of its lines were drawn */

	enum dialog dialog;
	char typed[TYPED_MOST];
	size_t choice; /* a column in DIALOG_SORT, or the first line of DIALOG_HELP */

	/* The last message, until a key is pressed. */
	char notice[400];
	/* The entry that was jumped to, whose detail is shown until the moment moves on. */
	struct journal_entry told;
	int64_t told_ns;
};

/* The sheet that has the cursor. While the chosen one is empty, that is another. */
struct sheet *top_focused(const struct top *top);
void top_draw(struct top *top, struct canvas *canvas);

/* What the help says of a key. The list ends with { 0 }. */
struct key_help {
	const char *keys, *meaning;
};

extern const struct key_help top_help[];
/* @key is a byte, or one of ncurses's KEY_ codes. */
void top_press(struct top *top, int key);
/* Writes all that the input holds to a new file, and says so in a message. */
void top_save(struct top *top);

/* Runs the screen until the user quits. Returns 0, a signal's number or a negative errno. */
int top_run_on_terminal(struct top *top, int recorder_messages_fd);
