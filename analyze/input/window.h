/*
 * Turns --run, --host, --from and --to into runs and a window of each. On failure, the functions
 * print a message and return a negative errno.
 */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/input/outline.h"

enum run_count {
	ANY_RUNS,
	/*
	 * The command needs one run. If the options leave several, then the one that holds the time
	 * of day in --from or --to is meant; failing that, it is an error.
	 */
	ONE_RUN,
};

/*
 * Removes from @runs those that the options do not select, and sets the windows of the others.
 * --run names a run by its number or by the start of its id. A window is clamped to its run.
 */
int windows_choose(struct outlines *runs, const struct arguments *arguments, enum run_count count);

/*
 * Finds a time that is typed as for --from, in run number @run of @runs. If that run's clock never
 * showed it, @run becomes the last one whose clock did.
 */
int window_find_time(struct outlines *runs, const char *text, size_t *run, int64_t *t_ns);

/* Chooses one run of a database, and sets @recording to its number. */
int window_recording(struct db *db, const struct arguments *arguments, int64_t *recording);
/* Chooses one run and its window, for subcommands that read frames instead of a database. */
int window_of_reader(struct reader *reader, const struct arguments *arguments,
		     const struct run_info **run, struct window *window);
