/*
 * What a recording is made of. A run is one start of the recorder. Each source of a run produces a
 * frame every time it looks at the machine. A frame holds one record for each thing that the source
 * read, such as a file.
 *
 * Sources are independent. The frames of one source are in order of time, and no source needs
 * another's records.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/bytes.h"

#define FORMAT_VERSION 1

#define RECORD_MAX_SIZE (1 << 20)
#define RECORD_MAX_NAME 4096
#define FRAME_MAX_RECORDS (1 << 18)
#define FRAME_MAX_SIZE (24 << 20) /* of its records' data */
/* Text for the message to print when a limit here or in container/ has caused -E2BIG. */
#define CONTAINER_LIMITS                                                                         \
	"a name may have 4096 bytes, a record 1 MiB, a sample 24 MiB, a piece 32 MiB, the zstd " \
	"window 1 MiB, and a chunk 100000 streams that hold 32 MiB"
/* Every time is below this (73 years), so that a sum of a few cannot overflow. */
#define TIME_LIMIT_NS (INT64_C(1) << 61)

/* Recordings store these numbers. A reader hands unknown ones to its caller unchanged. */
enum source_id {
	SOURCE_RUN, /* identity, clocks and marks */
#define SOURCE(number, constant, name) SOURCE_##constant = (number),
#include "format/sources.def"
#undef SOURCE
	SOURCE_KNOWN,
	SOURCE_LIMIT = 32,
};

enum record_kind {
	RECORD_FILE,   /* the content of the file at this path */
	RECORD_LINK,   /* the target of the link at this path */
	RECORD_NOTE,   /* "key: value" lines: what a system call answered, or was asked */
	RECORD_ERROR,  /* one word: the errno of a failed read or call */
	RECORD_GONE,   /* no data: the name has ceased to exist */
	RECORD_COUNTS, /* 64-bit words: a perf reading, or other numbers from the kernel */
	RECORD_DUMP,   /* a Mali counter dump, which counts since the previous dump */
	RECORD_CLOCK,  /* 64-bit words, indexed by enum clock_word */
	RECORD_MARK,   /* the name of the phase that starts here */
	RECORD_WORK,   /* one word: the units of work that --work reported */
	RECORD_KNOWN,
	RECORD_KIND_LIMIT = 256,
};

/* The words of a clock record. CLOCK_BOOTTIME is not among them: it is the record's time_ns. */
enum clock_word {
	CLOCK_WORD_MONOTONIC_NS,
	CLOCK_WORD_UNIX_NS,
	CLOCK_WORD_UTC_OFFSET_S,
	CLOCK_WORD_CPU_NS, /* the CPU time that the recorder has used */
	CLOCK_WORDS,
};

/* How a record's data is laid out. */
enum payload {
	PAYLOAD_BYTES,
	PAYLOAD_WORDS,	 /* little-endian 64-bit totals */
	PAYLOAD_AMOUNTS, /* little-endian 32-bit differences */
};

struct record_type {
	const char *name; /* NULL for a kind that this version does not know */
	enum payload payload;
	/*
	 * A lasting record stays in the snapshot until it is replaced or its name is gone. Dumps
	 * and work are amounts, which would count twice if a snapshot repeated them, so they do not
	 * last.
	 */
	bool lasts;
};

struct record {
	unsigned kind;
	const char *name; /* a path starts with '/'; any other name does not */
	struct span data;
	int64_t time_ns; /* when the read ended, from the start of the run */
	/*
	 * A version number from the decoder (edition.h). Two records with the same edition have the
	 * same kind, name and data, so nobody needs to compare their bytes. 0 means "not known";
	 * code that changes a copy of a record must set it to 0.
	 */
	uint64_t edition;
};

enum frame_flag {
	/* An extra look between two samples. It closes no interval. */
	FRAME_BETWEEN = 1,
	/*
	 * The frame holds no new readings. It repeats the source's whole snapshot, as it was after
	 * the source's frame at this time, so that a reader can start here.
	 */
	FRAME_CARRIED = 2,
	/* With FRAME_CARRIED: the recorder dropped earlier frames, as its output was too slow. */
	FRAME_DROPPED = 4,
	FRAME_FLAGS = 7,
};

struct frame {
	unsigned source, flags;
	/* The sample's deadline, from the start of the run. It identifies the sample. */
	int64_t t_ns;
	/*
	 * Totals since the start of the run: the deadlines missed, and the time that the machine
	 * had spent suspended, measured once before this frame's reads and once after them.
	 */
	int64_t missed, slept_before_ns, slept_after_ns;
	const struct record *records;
	size_t count;
};

struct run {
	uint8_t id[16];
	int64_t start_ns; /* CLOCK_BOOTTIME */
};

/* The id as 32 hex digits. */
struct run_name {
	char text[33];
};

struct run_name run_name(const struct run *run);
const struct record_type *record_type(unsigned kind);
/* NULL for a source that this version does not know. */
const char *source_name(unsigned source);

static inline bool time_is_valid(int64_t ns)
{
	return ns >= 0 && ns < TIME_LIMIT_NS;
}

static inline size_t words_count(struct span data)
{
	return data.size / 8;
}

/* Word @index of a record's data, or 0 if it has fewer. */
static inline uint64_t words_get(struct span data, size_t index)
{
	return index < words_count(data) ? load_le64(data.data + index * 8) : 0;
}

void words_add(struct buffer *data, uint64_t word);

/* Collects the records of a frame, and owns copies of their names and data. Starts as { 0 }. */
struct record_list {
	struct record *records;
	size_t count, capacity;
	struct buffer bytes;
};

/* Copies @record to the end of the list. Returns 0 or -ENOMEM. */
int record_list_add(struct record_list *list, const struct record *record);
/* The records, valid until the list changes. */
const struct record *record_list_get(struct record_list *list);
void record_list_clear(struct record_list *list);
void record_list_free(struct record_list *list);
