/* The player decides which moment of which run is on the screen, as the input grows and keys come.
 */
#pragma once

#include "analyze/live/feed.h"
#include "analyze/top/scene.h"
#include "analyze/top/survey.h"

/*
 *            space, or a step or jump           space
 * FOLLOWING ------------------------> PAUSED <---------> PLAYING
 *     ^                                 |                   |
 *     +---------------- l --------------+---- at the end ---+
 */
enum player_mode {
	PLAYER_FOLLOWING, /* it shows the newest moment of the newest run */
	PLAYER_PAUSED,
	PLAYER_PLAYING,
};

struct player {
	struct feed *feed;
	struct import_job job;
	struct scene scene;
	struct survey survey;
	const char *host;		     /* --host */
	ARRAY(const struct run_info *) runs; /* oldest first */

	enum player_mode mode;
	size_t run;	     /* an index into @runs, if there are any */
	struct run identity; /* of that run, by which it is found again when the input changes */
	int64_t t_ns;	     /* the end of the moment that is wanted */
	bool is_outdated;    /* the scene does not show it yet */
	int speed;	     /* the moments that playing moves on each second */
	int64_t played_ns;   /* when it last did, by monotonic_ns() */
	bool has_grown;	     /* the newest run, since the input was opened */
	int64_t grown_ns;    /* when it last did, by monotonic_ns() */
	/*
	 * When that run would have begun by monotonic_ns(), if its promptest sample had come at
	 * once.
	 */
	int64_t zero_ns;
	bool has_stopped; /* it has ended or gone silent, and its last seconds have been judged */
};

/* It takes over @feed. Failures are negative errnos, and have been reported. Always close it. */
int player_open(struct player *player, struct feed *feed, const struct arguments *arguments);
void player_close(struct player *player);
/* Goes where --run and --at say. There must be a run. */
int player_obey(struct player *player, const struct arguments *arguments);

/* Takes in what is new in the input. Returns 1 if there was anything, and else 0. */
int player_read(struct player *player);
/* Moves on if it is playing, and brings the scene up to date. Returns 1 if that changed. */
int player_update(struct player *player);

/* NULL until the input has a run. */
const struct run_info *player_run(const struct player *player);
/* Whether more is expected, since a recorder is writing the newest run. */
bool player_is_live(const struct player *player);
/* Whether it is live, and yet no sample has come for longer than one should take. */
bool player_is_silent(const struct player *player);
/* Whether it is silent, or samples come but are that much too old, as over a slow link. */
bool player_is_stale(const struct player *player);
/* How old the newest sample is at least. This does not rely on the device's time of day. */
int64_t player_lag_ns(const struct player *player);

/* Each of these pauses. A move past an end of the run goes on in the run beside it. */
void player_move(struct player *player, int64_t by_ns);
void player_go_to(struct player *player, size_t run, int64_t t_ns);
/* These return false, after a message, if there is no such place. */
bool player_go_to_text(struct player *player, const char *time);
bool player_go_to_entry(struct player *player, const struct journal_entry *entry);
/* Where going to an entry leads: to its first moment. False if the input no longer holds it. */
bool player_place_of(const struct player *player, const struct journal_entry *entry, size_t *run,
		     int64_t *t_ns);

void player_follow(struct player *player);
void player_play_or_pause(struct player *player);
/* Starts to look for the findings of all its runs. */
void player_survey(struct player *player);
