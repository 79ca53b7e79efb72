/*
 * Notices opens that inotify did not report and that no scan found. The kernel numbers the opens of
 * all GPUs with one counter, so such an open leaves a *hole* among the drm-client-ids that we see.
 *
 * For example, the clients 20 and 24 are found during the run, and inotify has reported one further
 * open. Then two clients came and went unseen.
 *
 * If the client that shows the hole came without a report too, some node is *unwatched*, and more
 * of its clients are likely to be missed.
 *
 * The ids cannot count the opens before the first client that we see come, nor any if the kernel
 * does not give them in order. If such a client came without a report, others may have too: there
 * is an *uncounted* number of unseen opens.
 */
#pragma once

#include "capture/sources/gpu/device.h"
#include "capture/sources/gpu/opens.h"

/* Starts as { 0 }. */
struct client_ids {
	int kernel;		     /* its kernel_version(); set it before the first call */
	int64_t highest, highest_ns; /* the highest id that we have seen, and when */
	int64_t first;		     /* the first that we saw come; 0 until there is one */
	int64_t explained_before;    /* how many opens were accounted for before that one */
	int64_t found;		     /* clients, since the first sample */
	int64_t given_up;	     /* reported opens that were not found; likewise */
	int64_t reported_ns;	     /* when inotify last reported an open; 0 if it never did */
	int64_t unreported_ns;	     /* when a new id last came without a report; likewise */
	int64_t stray_ns;	     /* likewise for one that no ids count up to, until settled */
	int64_t whole_ns;	     /* when we saw the highest id that has no hole below it */
	int64_t due_ns;		     /* when to give up on the present hole; 0 if there is none */

	/* The results. */
	int64_t unseen;		/* how many opens, in all */
	int64_t unseen_from_ns; /* the latest of them came after this */
	int64_t unwatched_until_ns, uncounted_until_ns;
};

/* Call it with the id of each new client. */
void client_ids_see(struct client_ids *ids, const struct source *source, struct device *device,
		    int64_t id);
/* Forgets the ids so far. A new device takes some for the kernel's own clients. */
void client_ids_restart(struct client_ids *ids);
/* Whether this frame must search every process, in case the hole's clients are still there. */
bool client_ids_need_search(const struct client_ids *ids, const struct source *source);
/*
 * Call at the end of each frame, after opens_settle(). Unless we can look into every process
 * (@sees_all), a hole counts only if a node is unwatched, since it may be any other process's.
 */
void client_ids_settle(struct client_ids *ids, const struct source *source,
		       const struct opens *opens, struct open_counts counts, bool sees_all);
