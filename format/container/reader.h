/*
 * Reads any number of files as a set of runs. The files may come in any order, overlap or be
 * damaged: the reader still delivers each source's frames in order, and each only once.
 *
 * It works in two steps. reader_add() scans a file's headers and groups its chunks by run.
 * reader_start() and reader_next() then read one run's chunks in order of time, and merge them by
 * one rule: a frame is skipped unless it is later than the last frame delivered for its source.
 *
 * Every chunk starts with a carried frame, which repeats the source's snapshot at the time of its
 * previous frame. For example, with one frame a second:
 *
 *   chunk A   frames at 0 to 59 s
 *   chunk B   carried frame at 59 s, frames at 60 to 119 s
 *   chunk C   carried frame at 119 s, frames at 120 to 179 s
 *
 * If all three are present, both carried frames are skipped, and so is all of a second copy of B.
 * If B is lost, C's carried frame is later than 59 s, so it is delivered. A caller therefore sees
 * FRAME_CARRIED only where earlier frames are missing.
 */
#pragma once

#include "format/base/error.h"
#include "format/record.h"

struct run_info {
	struct run run;
	int64_t first_ns, last_ns; /* the run's time span, according to the headers */
	int64_t bytes;
	size_t chunks;
	bool ended;
	bool lost_start; /* the run's earliest chunks were lost to damage */
	/* Damage found so far. Damage inside a chunk is found only when the chunk is read. */
	bool damaged;
};

struct damage {
	const char *file, *reason;
	int64_t offset, size;
	const struct run_info *run; /* the run that lost data here, or NULL if not known */
	int64_t t_ns;		    /* roughly the time at which that run's loss starts */
};

struct reader;

struct reader *reader_new(void);
void reader_free(struct reader *reader);

/*
 * Finds the chunks of a seekable file. The reader owns @fd from here on. Returns the number of
 * chunks, or a negative errno and @error. Bytes that are appended to the file later are not read.
 */
int reader_add(struct reader *reader, int fd, const char *name, struct error *error);
/* Tells the reader that the next file continues the previous one, as a ring's segments do. */
void reader_continue(struct reader *reader);
/* Returns run number @index, counting in order of first appearance, or NULL after the last. */
const struct run_info *reader_run(const struct reader *reader, size_t index);
size_t reader_damage_count(const struct reader *reader);
const struct damage *reader_damage(const struct reader *reader, size_t index);

/*
 * Starts reading a run. Chunks that cannot matter between @from_ns and @to_ns are skipped, but the
 * others are read whole, so the caller also gets frames from outside those times.
 */
void reader_start(struct reader *reader, const struct run_info *run, int64_t from_ns,
		  int64_t to_ns);
/* Returns 1 and a frame that is valid until the next call, 0 at the end, or a negative errno. */
int reader_next(struct reader *reader, struct frame *frame);
