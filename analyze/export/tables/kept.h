/*
 * A piece of a run may end anywhere, even within a minute, and the next may come in another export.
 * So while a span is open, the folder keeps the chunks of its reach, as a recording in .open/. The
 * next export replays those together with its own input.
 *
 * A span in which a run breaks off also *waits* for the host's next run, which tells whether the
 * machine restarted. An empty file in .open/ says so, in a folder named by a hash of the host's
 * name.
 *
 * Failures are negative errno, and have been reported. A caller that changes something holds the
 * span's lock.
 */
#pragma once

#include "analyze/export/tables/grid.h"
#include "analyze/export/tables/runs.h"

struct span_ids {
	ARRAY(struct span_id);
};

/* Adds the span's chunks to @reader as one file, and returns 1. Returns 0 if none are kept. */
int kept_load(const char *folder, const struct span_id *id, struct reader *reader);
/* Replaces them with those that @reader has in the reach, and the last chunk of each @next run. */
int kept_store(const char *folder, const struct span_id *id, struct reader *reader,
	       const struct run_info *run, const struct next_runs *next);
int kept_drop(const char *folder, const struct span_id *id);
/* The chunks hold far more than the rows do. If the folder has any, this tells the user. */
void kept_tell(const char *folder);
/* The last span of the same run that has kept chunks, or @id if there is no later one. */
struct span_id kept_latest(const char *folder, struct span_id id);

int kept_set_waiting(const char *folder, const char *host, const struct span_id *id, bool waits);
/* The caller frees .items. */
struct span_ids kept_list_waiting(const char *folder, const char *host);
