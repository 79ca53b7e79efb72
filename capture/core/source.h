/*
 * A source reads one kind of hardware and records what the kernel said. Each is sampled on a thread
 * of its own with every signal blocked, so it may block without holding up the others.
 *
 * To add one, define NAME_source in capture/sources/NAME, and give it a line in format/sources.def.
 *
 * Paths here are as recorded: they start with '/' and leave out --root.
 */
#pragma once

#include "capture/core/clock.h"
#include "capture/options.h"
#include "format/base/error.h"
#include "format/snapshot.h"

#include <stdatomic.h>

struct source;

enum source_flag {
	/* The user may name it with -s. */
	SOURCE_SELECTABLE = 1 << 0,
	/* Without -s, the recorder tries it. */
	SOURCE_BY_DEFAULT = 1 << 1,
	/* An exception to SOURCE_BY_DEFAULT: with --ring, it runs only if the user asks for it. */
	SOURCE_NOT_IN_RING = 1 << 2,
	/* --list leaves it out unless the user asks for it. */
	SOURCE_LISTED_ON_REQUEST = 1 << 3,
};

/* Each folder capture/sources/NAME defines one of these, as NAME_source. */
struct source_type {
	enum source_id id;
	unsigned flags; /* of enum source_flag */
	/* Optional: whether an option other than -s asks for this source, as -e does for pmu. */
	bool (*is_requested)(const struct options *options);
	/*
	 * Finds the hardware, records its description and does all slow preparation. Those records
	 * become part of the first frame. It writes to @status what it found or, on failure, the
	 * reason and the fix.
	 *
	 * -ENODEV means that the machine has no such hardware. That is an error only if the source
	 * is required. Otherwise the sampler calls open() again every few seconds, each time with
	 * an empty snapshot.
	 */
	int (*open)(struct source *source);
	/*
	 * Reads everything once. It records a failed read like any other result, and returns a
	 * negative errno only to end the recording.
	 */
	int (*sample)(struct source *source);
	/* Is called after every open(), even a failed one, unless sample() is stuck at exit. */
	void (*close)(struct source *source);
	/* Optional: prints details to stdout for --list, after an open() that worked. */
	void (*list)(struct source *source);
	/*
	 * Optional: changes the kernel settings that the options ask for. The recorder calls it
	 * before it opens any source, even if this one is not chosen, since a setting may serve
	 * another, and again every 10 s, for hardware that has appeared. It returns 0, or a
	 * negative errno after a message, which ends the run only the first time.
	 */
	int (*change_settings)(const struct options *options);
	/* Undoes that. It must be safe to call at any time, twice, and from a signal handler. */
	void (*restore_settings)(void);
};

#define CALL_PATIENCE_NS (250 * NS_PER_MS)

struct source {
	const struct source_type *type;
	const struct options *options;
	int root_fd;   /* --root, or "/" */
	bool required; /* the user asked for it, so a failure to open it is an error */

	/* Set by the source. */
	void *state;
	struct error status;
	/* It is open, but records only what cannot be measured and why. --list then says "no". */
	bool measures_nothing;
	/*
	 * Unless 0, the longest time between two calls of sample(). If the interval is longer, the
	 * sampler makes extra calls, with @between set.
	 */
	int64_t max_gap_ns;
	/*
	 * Unless 0, the source is slow: it is sampled only at every so many deadlines, the fewest
	 * that take at least this long. It still has a sample at each mark and at both ends of the
	 * run.
	 */
	int64_t min_gap_ns;
	/*
	 * A source can ask for further frames between samples, which have @extra set. One comes at
	 * @look_ns, unless that is 0. One comes whenever @wake_fd is readable, unless that is 0:
	 * open() sets it, it stays open until close(), and sample() must read all that it has.
	 * Neither kind comes before @rest_until_ns.
	 */
	int64_t look_ns, rest_until_ns;
	int wake_fd;
	/* This frame tells of a fault, so it must reach the disk at once, and it saves a ring. */
	bool saw_fault;
	/*
	 * Unless 0, sample() is in a call that may never return. After this deadline, which is
	 * CALL_PATIENCE_NS from the call's start, neither a mark nor the exit waits for the source.
	 */
	_Atomic int64_t call_deadline_ns;
	atomic_uint clients; /* the number of GPU clients, for the line of progress */

	/* Set by the sampler, for the source to read. */
	struct snapshot snapshot; /* what it has recorded so far */
	int64_t start_ns;	  /* of the run, in CLOCK_BOOTTIME; 0 before the run starts */
	int64_t t_ns;		  /* this frame's deadline, from the start of the run */
	bool between;		  /* this frame is not a sample */
	bool extra;		  /* it comes only because of @look_ns or @wake_fd */
	int64_t woken_ns;	  /* when @wake_fd became readable; 0 if that was not seen */
	bool last;		  /* the recording ends with this frame */
	bool resumed;		  /* the machine was suspended since the frame before */

	/* Private. */
	struct record_list records;
	struct buffer scratch;
	int64_t stamp_ns, tolerance_ns;
	int error;
};

/*
 * Adding records. Each is stamped with the present time, so add it straight after its read. Callers
 * need not check for errors: if memory runs out or the frame grows too large, the source remembers
 * that, and the sampler ends the recording.
 */
void source_put(struct source *source, unsigned kind, const char *name, struct span data);
/* The same for what was read at an earlier @time_ns of the run. */
void source_put_at(struct source *source, unsigned kind, const char *name, struct span data,
		   int64_t time_ns);
/* Like source_put(), but only if it differs from the snapshot; returns whether it did. */
bool source_update(struct source *source, unsigned kind, const char *name, struct span data);
void source_put_words(struct source *source, unsigned kind, const char *name, const uint64_t *words,
		      size_t count);
/* Adds a RECORD_ERROR if it differs from the snapshot. @error is a negative errno. */
bool source_error(struct source *source, const char *name, int error);
/* Adds a RECORD_NOTE if it differs from the snapshot. */
bool source_note(struct source *source, const char *name, const char *format, ...) PRINTF(3);
/* Adds a RECORD_GONE for this name, or for each name with this prefix, that is in the snapshot. */
bool source_gone(struct source *source, const char *name);
void source_gone_below(struct source *source, const char *prefix);

/*
 * These read a file or a link and record it. The path is given as for printf. A missing path is
 * recorded as gone, and any other failure as an error. They return 1 if the snapshot changed, else
 * 0. source_read() records every reading, as a counter needs. The other two record only a reading
 * that differs from the snapshot.
 */
int source_read(struct source *source, const char *format, ...) PRINTF(2);
int source_describe(struct source *source, const char *format, ...) PRINTF(2);
int source_link(struct source *source, const char *format, ...) PRINTF(2);

/* Opens a path close-on-exec: a descriptor or a negative errno. */
int source_open(const struct source *source, int flags, const char *format, ...) PRINTF(3);
/* The kernel_version() of the machine that is recorded. */
int source_kernel(const struct source *source);
/* Reads a descriptor from offset 0 to its end into @into; -EFBIG past RECORD_MAX_SIZE. */
int read_whole(int fd, struct buffer *into);
/* The same for at most READ_START_SIZE bytes, in one system call. */
#define READ_START_SIZE 4096
int read_start(int fd, struct buffer *into);
/* Whether a descriptor is of the kernel's /proc, and not of a plain file. */
bool is_in_procfs(int fd);
/* Appends a path to a glob(3) pattern, so that it matches only itself. */
void glob_escape(struct buffer *pattern, const char *path);
/*
 * Calls @found with each path that matches a glob(3) pattern, in order of name. Returns how many
 * there were, or the first negative errno.
 */
int source_glob(struct source *source, const char *pattern,
		int (*found)(struct source *source, const char *path, void *arg), void *arg);

/* Every source, in the order of format/sources.def; NULL after the last. */
const struct source_type *source_type_at(size_t index);
/* Each calls the hook of that name for every source. */
int sources_change_settings(const struct options *options);
void sources_restore_settings(void);

/* The rest is for the sampler, and not for sources. */
void source_init(struct source *source, const struct source_type *type,
		 const struct options *options, int root_fd);
/* Calls open(). After a failure it resets the source, and keeps only the status. */
int source_start(struct source *source);
void source_stop(struct source *source);
/* The words for a negative errno from a source. */
const char *source_strerror(int error);
/*
 * Starts a frame. A record that is read within @tolerance_ns of the last stored time gets that
 * time, and not one of its own.
 */
void source_begin_frame(struct source *source, int64_t t_ns, int64_t tolerance_ns);

#define SOURCE(number, constant, name) extern const struct source_type name##_source;
#include "format/sources.def"
#undef SOURCE
