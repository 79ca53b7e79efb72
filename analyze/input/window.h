/* --run, --from and --to. Failures are negative errno, and have been reported. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "format/container/reader.h"

/* A part of one recording: the rows with t_ns >= from_ns AND t_ns < to_ns. */
struct window {
	int64_t recording;
	int64_t from_ns, to_ns;
	bool whole; /* neither --from nor --to was given */
};

/*
 * The one that --run names, by number or by the start of its id; else the only one; else the only
 * one that holds the time of day in --from or --to.
 */
int window_recording(struct db *db, const struct arguments *arguments, int64_t *recording);
int window_resolve(struct db *db, int64_t recording, const struct arguments *arguments,
		   struct window *window);

/* Both, for subcommands that read frames and not a database. */
int window_of_reader(struct reader *reader, const struct arguments *arguments,
		     const struct run_info **run, struct window *window);
