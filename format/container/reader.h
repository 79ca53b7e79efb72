/*
 * Reads any number of files as a set of runs. Whatever order, overlap or damage the files have,
 * each source's frames come in order and once. Where some are missing, the next is FRAME_CARRIED.
 */
#pragma once

#include "format/base/error.h"
#include "format/record.h"

struct run_info {
	struct run run;
	int64_t first_ns, last_ns; /* by the headers */
	int64_t bytes;
	size_t chunks;
	bool ended;
	bool lost_start; /* damage precedes the first chunk found */
	bool damaged;	 /* so far: damage inside a chunk shows only when it is read */
};

struct damage {
	const char *file, *reason;
	int64_t offset, size;
	const struct run_info *run; /* that lost by it; NULL if none that is known */
	int64_t t_ns;		    /* about where that run's loss starts */
};

struct reader;

struct reader *reader_new(void);
void reader_free(struct reader *reader);

/*
 * Takes over a seekable file, and finds its chunks. Returns how many, or a negative errno with
 * @error. The file is read only as far as it goes now.
 */
int reader_add(struct reader *reader, int fd, const char *name, struct error *error);
/* Says that the next file was written right after the last one, as in a ring. */
void reader_continue(struct reader *reader);
/* In order of first appearance; NULL after the last. */
const struct run_info *reader_run(const struct reader *reader, size_t index);
size_t reader_damage_count(const struct reader *reader);
const struct damage *reader_damage(const struct reader *reader, size_t index);

/* Starts on a run, leaving out chunks that cannot matter between these times. */
void reader_start(struct reader *reader, const struct run_info *run, int64_t from_ns,
		  int64_t to_ns);
/* Returns 1 and a frame that is valid until the next call, 0 at the end, or a negative errno. */
int reader_next(struct reader *reader, struct frame *frame);
