#include "analyze/top/player.h"

#include "analyze/base/message.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

/* A recorder writes each sample within a second, so samples a second apart can come 1.9 s apart. */
#define STALE_AFTER_NS (2500 * NS_PER_MS)
/* The device's clock may be slower than ours by one part in this many, without that being a lag. */
#define DRIFT_PARTS 1000

const struct run_info *player_run(const struct player *player)
{
	return player->runs.count ? player->runs.items[player->run] : NULL;
}

static const struct run_info *newest_run(const struct player *player)
{
	return player->runs.count ? player->runs.items[player->runs.count - 1] : NULL;
}

bool player_is_live(const struct player *player)
{
	const struct run_info *run = newest_run(player);

	/* A file that `ssh board pcap-rec -o -` is redirected into has no lock, but grows. */
	return run && !run->ended && !feed_has_ended(player->feed) &&
	       (run->growing || player->has_grown);
}

static bool is_too_long_a_wait(const struct player *player, int64_t ns)
{
	int64_t interval_ns = player->scene.step_ns > NS_PER_S ? player->scene.step_ns : 0;

	return player_is_live(player) && ns > STALE_AFTER_NS + interval_ns;
}

bool player_is_silent(const struct player *player)
{
	return is_too_long_a_wait(player, monotonic_ns() - player->grown_ns);
}

int64_t player_lag_ns(const struct player *player)
{
	if (!player->has_grown || !player->runs.count)
		return monotonic_ns() - player->grown_ns;
	return monotonic_ns() - player->zero_ns - newest_run(player)->last_ns;
}

bool player_is_stale(const struct player *player)
{
	return is_too_long_a_wait(player, player_lag_ns(player));
}

static int64_t clamp_to_run(const struct player *player, const struct run_info *run, int64_t t_ns)
{
	return MIN(MAX(t_ns, run->first_ns + player->scene.step_ns), run->last_ns);
}

static void set_place(struct player *player, size_t run, int64_t t_ns)
{
	const struct run_info *info = player->runs.items[run];

	t_ns = clamp_to_run(player, info, t_ns);
	player->is_outdated |=
		t_ns != player->t_ns || memcmp(&info->run, &player->identity, sizeof(info->run));
	player->run = run;
	player->identity = info->run;
	player->t_ns = t_ns;
}

void player_go_to(struct player *player, size_t run, int64_t t_ns)
{
	player->mode = PLAYER_PAUSED;
	if (run < player->runs.count)
		set_place(player, run, t_ns);
}

void player_follow(struct player *player)
{
	player->mode = PLAYER_FOLLOWING;
	player->is_outdated = true;
	if (player->runs.count)
		set_place(player, player->runs.count - 1, INT64_MAX);
}

/* Runs that only a ring's saved copies still have are its oldest, and one that grows is the newest.
 */
static int age_class(const struct run_info *run)
{
	return run->is_only_saved ? 0 : run->growing && !run->ended ? 2 : 1;
}

static void list_runs(struct player *player)
{
	struct outlines all = outlines_of_reader(player->job.reader);

	player->runs.count = 0;
	for (int class = 0; class <= 2; class ++)
		for (struct outline *run = all.items; run < all.items + all.count; run++)
			if (age_class(run->run) == class && run->run->chunks &&
			    (!player->host || !fnmatch(player->host, outline_host(run), 0)))
				*APPEND(player->runs) = run->run;
	outlines_free(&all);
}

/* A paused moment stays, unless the ring has dropped it. */
static void find_place_again(struct player *player)
{
	size_t run = 0;

	player->job.reader = feed_reader(player->feed);
	list_runs(player);
	player->run = 0;
	while (run < player->runs.count &&
	       memcmp(&player->runs.items[run]->run, &player->identity, sizeof(player->identity)))
		run++;
	if (player->mode == PLAYER_FOLLOWING)
		player_follow(player);
	else if (run < player->runs.count)
		set_place(player, run, player->t_ns);
	else if (player->runs.count)
		set_place(player, 0, 0);
}

int player_open(struct player *player, struct feed *feed, const struct arguments *arguments)
{
	int r;

	*player = (struct player){ feed, .host = arguments->host, .speed = 1 };
	player->grown_ns = monotonic_ns() - feed_silence_ns(feed);
	r = scene_open(&player->scene);
	if (r >= 0)
		r = import_job_read_settings(&player->job, arguments);
	if (r >= 0)
		find_place_again(player);
	return r;
}

void player_close(struct player *player)
{
	survey_stop(&player->survey);
	scene_close(&player->scene);
	import_job_free_settings(&player->job);
	free(player->runs.items);
	feed_free(player->feed);
}

static void note_growth(struct player *player, const struct run_info *before)
{
	const struct run_info *now = newest_run(player);
	bool is_same = !memcmp(&now->run, &before->run, sizeof(now->run));
	int64_t now_ns = monotonic_ns(), zero_ns = now_ns - now->last_ns;

	if (is_same && now->last_ns == before->last_ns)
		return;
	if (is_same && player->has_grown)
		zero_ns = MIN(zero_ns, player->zero_ns + (now_ns - player->grown_ns) / DRIFT_PARTS);
	player->zero_ns = zero_ns;
	player->has_grown = true;
	player->has_stopped = false;
	player->grown_ns = now_ns;
	/* What comes during a pause, with another run or much at once passes the rules by. */
	if (player->mode != PLAYER_FOLLOWING || !is_same ||
	    now->last_ns - before->last_ns > JUDGED_NS)
		player->survey.is_done = false;
}

int player_read(struct player *player)
{
	const struct run_info before =
		player->runs.count ? *newest_run(player) : (struct run_info){ 0 };
	int r = feed_update(player->feed);

	if (!r)
		return 0;
	find_place_again(player);
	if (player->runs.count)
		note_growth(player, &before);
	return r;
}

void player_move(struct player *player, int64_t by_ns)
{
	const struct run_info *run = player_run(player);
	int64_t t_ns = player->mode == PLAYER_FOLLOWING ? player->scene.moment.to_ns : player->t_ns;

	if (!run)
		return;
	if (by_ns < 0 && t_ns <= run->first_ns + player->scene.step_ns && player->run)
		player_go_to(player, player->run - 1, INT64_MAX);
	else if (by_ns > 0 && t_ns >= run->last_ns && player->run + 1 < player->runs.count)
		player_go_to(player, player->run + 1, 0);
	else
		player_go_to(player, player->run, t_ns + by_ns);
}

static struct outlines outlines_of_player(const struct player *player)
{
	struct outlines all = outlines_of_reader(player->job.reader), ours = { 0 };

	for (size_t run = 0; run < player->runs.count; run++)
		for (size_t i = 0; i < all.count; i++)
			if (all.items[i].run == player->runs.items[run])
				*APPEND(ours) = all.items[i];
	free(all.items);
	return ours;
}

bool player_go_to_text(struct player *player, const char *time)
{
	struct outlines runs = outlines_of_player(player);
	size_t run = player->run;
	int64_t t_ns;
	int r = runs.count ? window_find_time(&runs, time, &run, &t_ns) : -ENODATA;

	if (r >= 0)
		player_go_to(player, run, t_ns);
	outlines_free(&runs);
	return r >= 0;
}

bool player_place_of(const struct player *player, const struct journal_entry *entry, size_t *run,
		     int64_t *t_ns)
{
	for (*run = 0; *run < player->runs.count; ++*run) {
		const struct run_info *info = player->runs.items[*run];

		*t_ns = clamp_to_run(player, info, entry->t_ns + player->scene.step_ns);
		if (!strcmp(run_name(&info->run).text, entry->run.text))
			return entry->t_ns < 0 || entry->t_ns + entry->dt_ns >= info->first_ns;
	}
	return false;
}

bool player_go_to_entry(struct player *player, const struct journal_entry *entry)
{
	int64_t t_ns;
	size_t run;

	if (!player_place_of(player, entry, &run, &t_ns))
		return fail(false, "the input no longer holds that time");
	player_go_to(player, run, t_ns);
	return true;
}

int player_obey(struct player *player, const struct arguments *arguments)
{
	const struct run_info *chosen = player_run(player);
	struct window window;

	if (arguments->run || !chosen) {
		if (window_of_reader(player->job.reader, arguments, &chosen, &window) < 0)
			return -EINVAL;
		for (size_t run = 0; run < player->runs.count; run++)
			if (player->runs.items[run] == chosen)
				player_go_to(player, run, arguments->once ? INT64_MAX : 0);
	}
	return !arguments->at || player_go_to_text(player, arguments->at) ? 0 : -EINVAL;
}

void player_survey(struct player *player)
{
	if (player->runs.count)
		survey_start(&player->survey, &player->job, outlines_of_player(player));
}

void player_play_or_pause(struct player *player)
{
	if (player->mode == PLAYER_PAUSED) {
		player->mode = PLAYER_PLAYING;
		player->played_ns = monotonic_ns();
	} else {
		player_move(player, 0);
	}
}

static void play(struct player *player)
{
	if (monotonic_ns() - player->played_ns < NS_PER_S)
		return;
	player->played_ns = MAX(player->played_ns + NS_PER_S, monotonic_ns() - NS_PER_S / 2);
	player_move(player, player->speed * player->scene.step_ns);
	player->mode = PLAYER_PLAYING;
	if (player->run + 1 == player->runs.count && player->t_ns >= player_run(player)->last_ns)
		player_follow(player);
}

/* To the rules, a run with one sample is one in which nothing could be measured. */
static bool awaits_first_moment(const struct player *player)
{
	const struct run_info *run = player_run(player);

	return run == newest_run(player) && player_is_live(player) && !player_is_silent(player) &&
	       run->last_ns - run->first_ns < player->scene.step_ns;
}

int player_update(struct player *player)
{
	bool has_surveyed = survey_collect(&player->survey, &player->scene.journal);
	bool judges;
	int r;

	if (has_surveyed) {
		player->scene.judged_ns = UNKNOWN;
		scene_list_journal(&player->scene);
	}
	if (player->mode == PLAYER_PLAYING)
		play(player);
	/* The last seconds of a run may hold what ended it, or what made the machine hang. */
	if (player->mode == PLAYER_FOLLOWING && !player->has_stopped &&
	    (!player_is_live(player) || player_is_silent(player))) {
		player->has_stopped = player->is_outdated = true;
		player->scene.judged_ns = UNKNOWN;
	}
	if (!player->is_outdated || !player->runs.count)
		return has_surveyed;
	/* A survey has the findings of all that was there when it started. */
	judges = !player->survey.pid && !player->survey.is_done;
	judges |= player->mode == PLAYER_FOLLOWING && player->has_grown;
	judges &= !awaits_first_moment(player);
	player->is_outdated = false;
	r = scene_show(&player->scene, &player->job, player_run(player), player->t_ns, judges);
	return r < 0 ? r : 1;
}
