/*
 * Turns --run, --from and --to into a run and a window of it. On failure, the functions print a
 * message and return a negative errno.
 */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "format/container/reader.h"

/* A part of one run: the rows with t_ns >= from_ns AND t_ns < to_ns. */
struct window {
	int64_t recording;
	int64_t from_ns, to_ns;
	bool whole; /* neither --from nor --to was given */
};

/*
 * Chooses a run, and sets @recording to its number. --run names it by number or by the start of its
 * id. Without --run, the database must have only one run, or only one that contains the time of day
 * given in --from or --to.
 */
int window_recording(struct db *db, const struct arguments *arguments, int64_t *recording);
/* Converts --from and --to to times within the run whose number is @recording. */
int window_resolve(struct db *db, int64_t recording, const struct arguments *arguments,
		   struct window *window);

/* Chooses the run and its window, for subcommands that read frames instead of a database. */
int window_of_reader(struct reader *reader, const struct arguments *arguments,
		     const struct run_info **run, struct window *window);
