/*
 * Recognises the orphans that may descend from the *head*, which is the process given to -p.
 *
 * When a process exits, its children are adopted by init or by a subreaper such as `systemd
 * --user`, and the kernel forgets their first parent. But they keep the session and the cgroup that
 * they inherited. If those leave a doubt, we take the process in: one too many only adds rows under
 * its own name, while one too few loses work.
 */
#pragma once

#include "capture/sources/gpu/procfs.h"

#define MAX_ANCESTORS 256

/* What is known of the head. It is read once, since the head may exit. Starts as { 0 }. */
struct orphans {
	int head;
	int64_t start_ns, session;
	uint64_t cgroup;
	/* Only an ancestor of the head can adopt from it. The first is its parent. */
	int64_t ancestors[MAX_ANCESTORS];
	size_t ancestor_count;
};

/* Whether a process is such an orphan. The two in the middle are guesses. */
enum kinship {
	KIN_NO,
	KIN_UNLIKELY,
	KIN_LIKELY,
	KIN_YES,
};

static inline bool kinship_is_guess(enum kinship kinship)
{
	return kinship == KIN_UNLIKELY || kinship == KIN_LIKELY;
}

void orphans_init(struct orphans *orphans, struct procfs *procfs, int head);
/* Judges the process with this @stat by itself, not by its parents. It reuses procfs->text. */
enum kinship orphans_judge(const struct orphans *orphans, struct procfs *procfs,
			   const struct process_stat *stat);
