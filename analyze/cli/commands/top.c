/* pcap-an top: a live view, and a player for recordings. analyze/top/top.h has a map of its parts.
 */
#include "analyze/top/top.h"
#include "analyze/base/message.h"
#include "analyze/input/input.h"
#include "analyze/input/pipe.h"
#include "analyze/report/terminal/screen.h"
#include "analyze/top/own_recorder.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* Where nothing limits the width of --once, no column is left out. */
#define UNLIMITED_WIDTH 200
/* How long a pipe gets to pause before the screen opens, or to end after Ctrl-C. */
#define PIPE_PATIENCE_NS (5 * NS_PER_S)

static bool has_a_moment(const struct player *player)
{
	const struct run_info *run = player_run(player);

	return run && run->last_ns - run->first_ns >= NS_PER_S;
}

/*
 * Waits until a pipe has given all that it has for now. The terminal is left alone until then, so
 * that ssh can ask for a password and the recorder can say why it fails.
 */
static int wait_for_input(struct player *player, bool needs_moment)
{
	int64_t give_up_ns = monotonic_ns() + PIPE_PATIENCE_NS;
	struct feed *feed = player->feed;
	int r = 0;

	while (r >= 0 && feed_descriptor(feed) >= 0) {
		bool has_enough = needs_moment ? has_a_moment(player)
					       : reader_run(feed_reader(feed), 0) != NULL;

		/* A slow link may never pause. */
		if ((feed_pauses(feed) || (!needs_moment && monotonic_ns() > give_up_ns)) &&
		    has_enough)
			break;
		r = player_read(player);
	}
	return MIN(r, 0);
}

static int print_screen(struct top *top)
{
	struct canvas canvas = { screen_width(UNLIMITED_WIDTH), SIZE_MAX };
	int r = player_update(&top->player);

	top->is_plain = true;
	top->is_zoomed = false;
	if (r >= 0) {
		top_draw(top, &canvas);
		canvas_print(&canvas);
	}
	canvas_free(&canvas);
	return r;
}

/* Ctrl-C has reached the recorder too, which now writes its last second and closes the pipe. */
static void wait_for_end(struct player *player)
{
	int64_t give_up_ns = monotonic_ns() + PIPE_PATIENCE_NS;

	pipe_outlive_interrupt();
	while (!feed_has_ended(player->feed) && monotonic_ns() < give_up_ns) {
		feed_wait(player->feed, FEED_LOOK_MS);
		player_read(player);
	}
	pipe_restore_interrupt();
}

/* A finished recording opens at its start, and all its findings are wanted. */
static void start_playing(struct player *player, const struct arguments *arguments)
{
	const struct run_info *run = player_run(player);

	if (!run || player_is_live(player))
		return;
	player_survey(player);
	if (player->mode == PLAYER_FOLLOWING && run->ended && !feed_is_folder(player->feed) &&
	    !arguments->at)
		player_go_to(player, 0, 0);
}

static int watch(struct top *top, const struct arguments *arguments,
		 const struct own_recorder *recorder)
{
	struct player *player = &top->player;
	bool is_pipe = feed_descriptor(player->feed) >= 0;
	int r = wait_for_input(player, arguments->once);

	pipe_restore_interrupt();
	if (!player->runs.count || arguments->once)
		own_recorder_tell(recorder);
	if (r >= 0 && (is_pipe || arguments->once || arguments->at || arguments->run))
		r = input_need_run(player->job.reader, feed_name(player->feed));
	if (r >= 0 && reader_run(player->job.reader, 0))
		r = player_obey(player, arguments);
	if (r < 0 || arguments->once)
		return r < 0 ? r : print_screen(top);
	for (size_t i = 0; i < player->scene.sheets.count; i++)
		if (player->scene.sheets.items[i].panel->is_main)
			top->focus = i;
	start_playing(player, arguments);
	r = top_run_on_terminal(top, recorder->messages);
	/* Ctrl-C on a pipeline ends its recording, so the last screen is left to be read. */
	if (r != SIGINT || !is_pipe || recorder->pid)
		return r;
	wait_for_end(player);
	return print_screen(top);
}

int command_top(const struct arguments *arguments)
{
	struct own_recorder recorder = { .messages = -1 };
	struct top top = { 0 };
	struct feed *feed;
	int r = -EINVAL, status = STATUS_UNUSABLE;

	if (arguments->inputs.count > 1)
		return fail(STATUS_UNUSABLE,
			    "top takes one input; name the folder that holds them all");
	if (!arguments->once && !isatty(STDOUT_FILENO))
		return fail(STATUS_UNUSABLE, "top needs a terminal; add --once for plain text");
	progress_forbid();
	feed = arguments->inputs.count ? feed_open(arguments->inputs.items[0])
				       : own_recorder_start(&recorder);
	if (feed) {
		r = player_open(&top.player, feed, arguments);
		if (r >= 0)
			r = watch(&top, arguments, &recorder);
		if (r >= 0)
			status = input_tell_damage(feed_reader(feed));
		player_close(&top.player);
	}
	own_recorder_stop(&recorder);
	return status;
}
