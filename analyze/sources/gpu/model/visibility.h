/*
 * Follows which processes the recorder could not look into, from its `scan` note. Any of them may
 * hold a client that the recording lacks. A *blind spot* is a time in which there were such
 * processes of one kind. As a rule it lowers coverage. It gets a `problems` row when it ends.
 *
 * It also follows the opens that the recorder heard of but never found, from `missed_opens` notes.
 * Any program may have worked in that time, so it too lowers the coverage of all.
 */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"

enum blind_spot_kind {
	BLIND_UNREADABLE, /* /proc lists the process, but denies access to its descriptors */
	BLIND_HIDDEN,	  /* /proc does not list every process, as with hidepid */
	BLIND_OWN,	  /* an unreadable process may be part of the job that is being measured */
	BLIND_UNWATCHED,  /* clients come and go unseen, through a node whose opens are not reported
			   */
	/* These may hide nothing at all, and so do not lower coverage. */
	BLIND_UNCOUNTED, /* some opens are not reported, and no ids tell how many */
	BLIND_THREADS,	 /* without kcmp, a thread's own descriptors can pass for its process's */
	BLIND_UNPLACED,	 /* with -p, a process that holds a GPU may or may not be a descendant */
	BLIND_KINDS,
};

struct blind_spot {
	int64_t count;	    /* of processes, in the latest note; or just 0 or 1 */
	int64_t peak_count; /* since @since_ns; 0 if no blind spot of this kind is open */
	int64_t since_ns;
};

/* Starts as { 0 }. */
struct visibility {
	struct blind_spot spots[BLIND_KINDS];
	char hidden_by[32]; /* the recorder's word for what hides processes */
	bool only_pid;	    /* it was told with -p to look at one process tree only */
	bool has_note;
	/* The fewest unreadable processes that the recording user has had so far; 0 with -p. */
	int64_t fewest_own;
	int64_t missed_ns; /* the time of missed opens that no interval has been given yet */
	/* The recorder's count of opens that left only a hole in the ids, and how many have a row.
	 */
	int64_t unseen, unseen_reported;
	int64_t unseen_from_ns;
};

void visibility_read_note(struct visibility *visibility, struct span note);
void visibility_read_unfound_opens(struct gpu *gpu, struct span note);
void visibility_read_missed_opens(struct gpu *gpu, struct visibility *visibility, struct span note);
/* Gives the present interval its part of the missed opens' time. Stores and returns that part. */
int64_t visibility_store_missed(struct gpu *gpu, struct visibility *visibility);
/* Call after each frame's records. A blind spot that the frame reveals began at @since_ns. */
void visibility_end_frame(struct visibility *visibility, int64_t since_ns);
/* Reports and closes the blind spots that are over at @end_ns, or with @all every one. */
void visibility_report(struct gpu *gpu, struct visibility *visibility, int64_t end_ns, bool all);

/* Adds the row for a time in which -p had to guess whether a process of @source is a descendant. */
void visibility_report_unplaced(struct import *import, unsigned source, int64_t t_ns,
				int64_t dt_ns);

/* Whether the recorder saw every process of the machine throughout the open interval. */
static inline bool visibility_of_machine(const struct visibility *visibility)
{
	return !visibility->spots[BLIND_UNREADABLE].peak_count &&
	       !visibility->spots[BLIND_HIDDEN].peak_count && !visibility->only_pid &&
	       !visibility->spots[BLIND_UNWATCHED].peak_count;
}

/* Likewise for every process that may be part of the job that is being measured. */
static inline bool visibility_of_job(const struct visibility *visibility)
{
	return !visibility->spots[BLIND_OWN].peak_count &&
	       !visibility->spots[BLIND_UNWATCHED].peak_count;
}
