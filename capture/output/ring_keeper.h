/*
 * Keeps the evidence of a fault in a ring's directory, where the ring's rotation does not reach it:
 * a *saved file*, which is a copy of the ring, and a copy of the driver's crash dump. There are at
 * most four files of each kind.
 *
 * The first fault is usually the cause of the others, so it must outlast them. Faults that come
 * less than an hour apart are one *storm*. Its first fault is saved at once. Later ones are saved
 * after a pause that doubles from a minute to an hour, each time in place of the storm's previous
 * later save. For example, a fault every second from 0 s on gives saves at 0, 1, 3 and 7 minutes,
 * of which those of 0 and 7 minutes remain.
 *
 * A storm that reboots the machine spans several runs. So a new file takes the place of the oldest
 * only if that is over a day old, and otherwise of the newest.
 */
#pragma once

#include "capture/output/ring.h"

/* Starts as { ring }. Times count from the start of the run, and a file number of 0 means none. */
struct ring_keeper {
	const struct ring *ring;
	bool in_storm, unsaved;
	int64_t last_fault_ns, next_save_ns, pause_ns;
	uint64_t first_save, later_save, first_dump;
};

void ring_keeper_note_fault(struct ring_keeper *keeper, int64_t t_ns);
bool ring_keeper_wants_save(const struct ring_keeper *keeper, int64_t t_ns);

/* These two tell the user what came of it. */
void ring_keeper_save(struct ring_keeper *keeper, int64_t t_ns);
/*
 * Copies the dump at @path below @root_fd, up to a quarter of the ring's limit. One that is
 * from @earlier than the run is skipped if an earlier run has copied it.
 */
void ring_keeper_copy_dump(struct ring_keeper *keeper, int root_fd, const char *path, bool earlier);
