/* What it takes to choose among runs, whether they are in recordings or in a database. */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/replay/clock.h"
#include "analyze/spans/time_set.h"
#include "format/container/reader.h"

/* A part of one run: the rows with t_ns >= from_ns AND t_ns < to_ns. */
struct window {
	int64_t recording;
	int64_t from_ns, to_ns;
	bool whole; /* neither --from nor --to was given */
};

struct outline {
	struct run_name id;
	int64_t first_ns, last_ns;
	/* All of the run at first. In recordings, runs are numbered from 1 in the reader's order.
	 */
	struct window window;

	/* It is either in @db, or @run of @reader. */
	struct db *db;
	struct reader *reader;
	const struct run_info *run;

	/* Private: these are read only when they are asked for. */
	char *host;
	struct clock_rows clock;
	bool has_read_clock;
};

struct outlines {
	ARRAY(struct outline);
	ARRAY(struct outline) missed; /* chosen by name, but outside --from and --to */
};

struct outlines outlines_of_reader(struct reader *reader);
struct outlines outlines_of_database(struct db *db);
void outline_free(struct outline *outline);
void outlines_free(struct outlines *outlines);

/* Both read only a few chunks of a recording. The host's name is empty if it is not known. */
const char *outline_host(struct outline *outline);
const struct clock_rows *outline_clock(struct outline *outline);
/* The window as a span. Where it reaches an end of the run, it is open, and so has all rows there.
 */
struct time_span outline_span(const struct outline *outline);
