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
	bool growing;	    /* a recorder is still writing one of its files */
	bool is_only_saved; /* all its files are FILE_SAVED */
	bool lost_start;    /* the run's earliest chunks were lost to damage */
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
 * chunks, or a negative errno and @error. Bytes that are appended later need reader_catch_up().
 */
int reader_add(struct reader *reader, int fd, const char *name, struct error *error);
/*
 * Takes in what has been appended to the open files, at the cost of their last chunks. Returns how
 * many have grown, or a negative errno and @error. Reading must then start again.
 */
int reader_catch_up(struct reader *reader, struct error *error);
/* Where the last chunk starts in the file that was added last, or 0 if it has none. */
int64_t reader_last_chunk_offset(const struct reader *reader);

enum file_flag {
	FILE_CONTINUES = 1, /* it follows the previous file, as a ring's segments do */
	FILE_GROWING = 2,   /* a recorder is still writing it */
	/* It is a saved copy of a ring. Its end is not the run's, if another file gets as far. */
	FILE_SAVED = 4,
};

/* Says what the next file is. */
void reader_expect(struct reader *reader, unsigned file_flags);
/*
 * Closes the file that was added last, to save a descriptor. When the reader needs the file again,
 * it calls @reopen with its name, which returns a descriptor or -1. A file that is gone is damage.
 */
void reader_close_last(struct reader *reader, int (*reopen)(const char *name));
/* Forgets the chunks and the damage of the file that was added last. Each run_info stays. */
void reader_remove_last(struct reader *reader);
/* Adds @more to the count of inputs that the caller could not use, and returns that count. */
size_t reader_count_skipped(struct reader *reader, size_t more);

/* Returns run number @index, counting in order of first appearance, or NULL after the last. */
const struct run_info *reader_run(const struct reader *reader, size_t index);
size_t reader_damage_count(const struct reader *reader);
const struct damage *reader_damage(const struct reader *reader, size_t index);

/* Where a chunk lies in time, according to its headers. */
struct chunk_info {
	int64_t first_ns, last_ns, size;
	bool is_saved_end; /* it has no frames, and only ends a FILE_SAVED */
};

/* Chunk number @index of a run, below run->chunks. reader_start() changes their order. */
struct chunk_info reader_chunk(const struct reader *reader, const struct run_info *run,
			       size_t index);
/* Points @bytes at that chunk until the next call. Returns 0 or a negative errno. */
int reader_chunk_bytes(struct reader *reader, const struct run_info *run, size_t index,
		       struct span *bytes);

/*
 * Starts reading a run. Chunks that cannot matter between @from_ns and @to_ns are skipped, but the
 * others are read whole, so the caller also gets frames from outside those times.
 */
void reader_start(struct reader *reader, const struct run_info *run, int64_t from_ns,
		  int64_t to_ns);
/* Returns 1 and a frame that is valid until the next call, 0 at the end, or a negative errno. */
int reader_next(struct reader *reader, struct frame *frame);
