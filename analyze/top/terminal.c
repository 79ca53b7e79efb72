/* Shows the canvas through ncurses, and waits for keys, signals and news of the input. */
#include "analyze/base/message.h"
#include "analyze/top/top.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define ESCAPE_WAIT_MS 25
#define REDRAW_KEY ('L' & 0x1f)
/* Nothing but the age of stale data changes by itself. A pipe's news ends the wait sooner. */
#define IDLE_MS 1100
/* Each screen needs the memory that the last one freed, so this much is not given to the kernel. */
#define KEPT_HEAP_BYTES (4 << 20)

struct terminal {
	FILE *keyboard; /* not stdin, which may be the recording */
	SCREEN *screen;
	attr_t attributes[STYLE_COUNT];
	int signals, recorder_messages;
	int64_t drawn_ns;
};

static struct top *noticing;

static void keep_notice(const char *text)
{
	span_copy(span_of(text), noticing->notice, sizeof(noticing->notice));
}

static void choose_attributes(struct terminal *terminal)
{
	static const struct {
		short ink, paper;
		attr_t with_colour, without;
	} looks[STYLE_COUNT] = {
		[STYLE_PLAIN] = { -1, -1 },
		[STYLE_BOLD] = { -1, -1, A_BOLD, A_BOLD },
		[STYLE_DIM] = { -1, -1, A_DIM, A_DIM },
		[STYLE_CHART] = { COLOR_CYAN, -1 },
		[STYLE_GOOD] = { COLOR_GREEN, -1, A_BOLD, A_BOLD },
		[STYLE_WARNING] = { COLOR_YELLOW, -1, A_BOLD, A_BOLD },
		[STYLE_ALERT] = { COLOR_RED, -1, A_BOLD, A_BOLD },
		[STYLE_HEADING] = { COLOR_BLACK, COLOR_WHITE, 0, A_UNDERLINE },
		[STYLE_FOCUS] = { COLOR_BLACK, COLOR_GREEN, 0, A_UNDERLINE | A_BOLD },
		[STYLE_CURSOR] = { COLOR_BLACK, COLOR_CYAN, 0, A_REVERSE },
	};
	const char *no_color = getenv("NO_COLOR");
	bool has_colour = !(no_color && *no_color) && has_colors() && start_color() == OK &&
			  use_default_colors() == OK;

	for (int style = 0; style < STYLE_COUNT; style++) {
		short pair = (short)(style + 1);

		terminal->attributes[style] = looks[style].without;
		if (has_colour && init_pair(pair, looks[style].ink, looks[style].paper) == OK)
			terminal->attributes[style] = COLOR_PAIR(pair) | looks[style].with_colour;
	}
}

/* The process that has the terminal, which the child of a survey is not. */
static pid_t owner;

static void restore_terminal(void)
{
	if (owner == getpid())
		endwin();
	owner = 0;
}

/* Only lack of memory ends the program with the screen open, and its message goes with that. */
static void leave_for_lack_of_memory(void)
{
	if (owner != getpid())
		return;
	restore_terminal();
	fputs("pcap-an: out of memory\n", stderr);
}

static int open_terminal(struct terminal *terminal)
{
	const char *type = getenv("TERM");

	terminal->keyboard = fopen("/dev/tty", "re");
	if (!terminal->keyboard)
		return fail(-errno, "cannot read keys from /dev/tty: %s", strerror(errno));
	setlocale(LC_CTYPE, "C.UTF-8");
	/* The terminal's true size counts, also after a resize, whatever COLUMNS says. */
	use_env(FALSE);
	use_tioctl(TRUE);
	terminal->screen = newterm(NULL, stdout, terminal->keyboard);
	if (terminal->screen) {
		owner = getpid();
		atexit(leave_for_lack_of_memory);
	}
	if (!terminal->screen || !tigetstr("cup")) {
		restore_terminal();
		return fail(-EINVAL,
			    "top cannot draw on a terminal of type '%s'; set TERM, or add --once",
			    type ?: "");
	}
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_WAIT_MS);
	curs_set(0);
	choose_attributes(terminal);
	return 0;
}

static void close_terminal(struct terminal *terminal)
{
	restore_terminal();
	if (terminal->screen)
		delscreen(terminal->screen);
	if (terminal->keyboard)
		fclose(terminal->keyboard);
}

static void paint(struct terminal *terminal, struct top *top)
{
	struct canvas canvas = { COLS, LINES };

	top_draw(top, &canvas);
	erase();
	for (size_t i = 0; i < canvas.strokes.count; i++) {
		const struct stroke *stroke = &canvas.strokes.items[i];

		if (!i || stroke->line != stroke[-1].line)
			move((int)stroke->line, 0);
		attrset(terminal->attributes[stroke->style]);
		addnstr(buffer_text(&canvas.text) + stroke->start, (int)stroke->size);
	}
	refresh();
	canvas_free(&canvas);
	terminal->drawn_ns = monotonic_ns();
}

/* Returns the number of a signal that ends top, or 0. */
static int take_signals(struct terminal *terminal)
{
	struct signalfd_siginfo info;
	struct winsize size;

	while (read(terminal->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGWINCH && info.ssi_signo != SIGCHLD &&
		    info.ssi_signo != SIGCONT)
			return (int)info.ssi_signo;
		if (info.ssi_signo != SIGCHLD && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
		    size.ws_row && size.ws_col)
			resizeterm(size.ws_row, size.ws_col);
	}
	return 0;
}

static void take_keys(struct top *top)
{
	for (int key; !top->quits && (key = getch()) != ERR;) {
		if (key == REDRAW_KEY)
			clearok(curscr, TRUE);
		else if (key != KEY_RESIZE)
			top_press(top, key);
	}
}

/* The last line of what the recorder has said becomes the notice. */
static void take_recorder_messages(struct terminal *terminal, struct top *top)
{
	char text[4096];
	ssize_t size = read(terminal->recorder_messages, text, sizeof(text));
	struct span rest = { text, MAX(size, 0) }, line;

	while (span_next_line(&rest, &line))
		span_copy(line, top->notice, sizeof(top->notice));
	if (size <= 0)
		terminal->recorder_messages = -1;
}

static int wait_ms(const struct player *player)
{
	bool is_polled = feed_descriptor(player->feed) < 0 && !feed_has_ended(player->feed);

	return is_polled || player->mode == PLAYER_PLAYING ? FEED_LOOK_MS : IDLE_MS;
}

static int run_loop(struct terminal *terminal, struct top *top)
{
	struct player *player = &top->player;
	int signal = 0;

	for (bool has_changed = true; !top->quits && !signal;) {
		struct pollfd waits[] = { { fileno(terminal->keyboard), POLLIN },
					  { terminal->signals, POLLIN },
					  { terminal->recorder_messages, POLLIN },
					  { feed_descriptor(player->feed), POLLIN } };
		int updated = player_update(player);

		/* Damage and the like leave a notice. A failed database ends the work. */
		if (player->scene.workspace.db.failed)
			return -EIO;
		if (has_changed || updated ||
		    (player_is_stale(player) && monotonic_ns() - terminal->drawn_ns >= NS_PER_S))
			paint(terminal, top);
		poll(waits, COUNT_OF(waits), wait_ms(player));
		if (waits[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return SIGHUP;
		if (waits[0].revents)
			take_keys(top);
		if (waits[1].revents)
			signal = take_signals(terminal);
		if (waits[2].revents)
			take_recorder_messages(terminal, top);
		has_changed = player_read(player) || waits[0].revents || waits[1].revents ||
			      waits[2].revents;
	}
	return signal;
}

int top_run_on_terminal(struct top *top, int recorder_messages_fd)
{
	static const int numbers[] = {
		SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGCHLD, SIGCONT
	};
	struct terminal terminal = { .recorder_messages = recorder_messages_fd };
	sigset_t watched, before;
	int r;

	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
	sigemptyset(&watched);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(&watched, numbers[i]);
	sigprocmask(SIG_BLOCK, &watched, &before);
	terminal.signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
	r = terminal.signals < 0 ? fail(-errno, "cannot watch signals: %s", strerror(errno))
				 : open_terminal(&terminal);
	if (r >= 0) {
		noticing = top;
		message_divert(keep_notice);
		r = run_loop(&terminal, top);
		message_divert(NULL);
	}
	close_terminal(&terminal);
	if (r < 0 && *top->notice)
		message("%s", top->notice);
	if (terminal.signals >= 0)
		close(terminal.signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return r;
}
