/* The processes that the recorder could not look into, from its `scan` note. */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"

enum blind_kind {
	BLIND_UNREADABLE,
	BLIND_HIDDEN,
	/* Unreadable ones that may be part of the job being measured. */
	BLIND_OWN,
	BLIND_KINDS,
};

struct blind_spot {
	int64_t count, most; /* now, and at any time since it began */
	int64_t since_ns;
};

/* Starts as { 0 }. */
struct sight {
	struct blind_spot spots[BLIND_KINDS];
	char hidden_by[32];
	bool only_pid, has_note;
	int64_t fewest_own;
};

void sight_read(struct sight *sight, struct span note);
/* Call after each frame's records: what was out of sight then was so from @since_ns. */
void sight_widen(struct sight *sight, int64_t since_ns);
/* Reports the blind spots that are over at @end_ns, or with @all every one. */
void sight_report(struct gpu *gpu, struct sight *sight, int64_t end_ns, bool all);

/* Whether the open interval has seen all of the machine's processes, and all of the job's. */
static inline bool sight_is_whole(const struct sight *sight)
{
	return !sight->spots[BLIND_UNREADABLE].most && !sight->spots[BLIND_HIDDEN].most &&
	       !sight->only_pid;
}

static inline bool sight_has_own(const struct sight *sight)
{
	return !sight->spots[BLIND_OWN].most;
}
