/*
 * Matches the opens and closes of nodes that inotify reports with the clients that are found and
 * lost. inotify does not say who opened a node, so this goes by counts.
 *
 * While there are more opens than new clients, a *hunt* is on: the source looks for the client at
 * once, and again at growing distances. If a close comes that no lost client explains, the open was
 * *missed*: a client came and went unread. The note `missed_opens` then says in what time it lived.
 * An open that is neither found nor closed gets the note `unfound_opens`. It belongs to a process
 * that we cannot or need not read.
 */
#pragma once

#include "capture/core/source.h"

/* What happened since the frame before. */
struct open_counts {
	int opens, closes; /* of nodes */
	int found, lost;   /* clients */
	int64_t since_ns;  /* none of those events came before this */
};

/* Clients that we saw come, or go, before we had read the event that tells of it. */
struct unreported {
	int count;
	int64_t seen_ns;
};

/* Starts as { 0 }. */
struct opens {
	int unfound;	   /* opens that no client explains yet; a hunt is on unless it is 0 */
	int closed;	   /* how many of them have been closed */
	int64_t since_ns;  /* none of them came before this */
	int64_t closed_ns; /* when we heard of the last of those closes */
	int64_t began_ns;  /* when we heard of the first of those opens */
	int64_t hunt_ns;   /* when we heard of the last of those opens */
	int64_t retry_ns;  /* the next look of the hunt */
	int tries;

	struct unreported found, lost;
	int64_t missed_until_ns;
	int64_t given_up; /* how many opens all hunts so far have left unfound */
};

/* Whether the hunt needs a look in this frame, given the frame's @new_opens. */
bool opens_look_is_due(const struct opens *opens, const struct source *source, int new_opens);
/* Whether that look should go beyond the likely processes, if the client is not among them. */
bool opens_need_wide_look(const struct opens *opens);
/* Call at the end of each frame. Records any missed opens. */
void opens_settle(struct opens *opens, struct source *source, struct open_counts counts);
/* The time of the hunt's next look, or FOREVER. */
int64_t opens_next_look_ns(const struct opens *opens);
