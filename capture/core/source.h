/*
 * A source reads one kind of hardware and records what the kernel said. Each is sampled on a
 * thread of its own with every signal blocked, so it may block without holding up the others.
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
	 * Finds the hardware, records its description and does all slow preparation; those records
	 * join the first frame. Leaves in @status what it found or, on failure, the reason and the
	 * fix. -ENODEV means that the machine has no such hardware, which is no problem unless it
	 * was asked for; open() is then tried again every few seconds, from an empty snapshot.
	 */
	int (*open)(struct source *source);
	/* Reads everything once. A failed read is a record; a negative errno ends the recording. */
	int (*sample)(struct source *source);
	/* Follows every open(), failed ones too, unless sample() is stuck at exit. */
	void (*close)(struct source *source);
	/* Optional: prints details to stdout for --list, after an open() that worked. */
	void (*list)(struct source *source);
	/*
	 * Optional: changes the kernel settings that the options ask for. The recorder calls it
	 * before it opens any source, even if this one is not chosen, since a setting may serve
	 * another. It returns 0, or a negative errno after a message.
	 */
	int (*change_settings)(const struct options *options);
	/* Undoes that. It must be safe to call at any time, twice, and from a signal handler. */
	void (*restore_settings)(void);
};

struct source {
	const struct source_type *type;
	const struct options *options;
	int root_fd;   /* --root, or "/" */
	bool required; /* the user named it */

	/* Set by the source. */
	void *state;
	struct error status;
	/* Unless 0, sample() is also called between samples that lie further apart. */
	int64_t max_gap_ns;
	atomic_uint clients; /* for the line of progress */

	/* Set for the source. */
	struct snapshot snapshot; /* what it has recorded so far */
	int64_t start_ns;	  /* of the run, in CLOCK_BOOTTIME; 0 before the run starts */
	int64_t t_ns;		  /* this frame's deadline, from the start of the run */
	bool between;		  /* this frame is not a sample */
	bool last;		  /* the recording ends with this frame */
	bool resumed;		  /* the machine was suspended since the frame before */

	/* Private. */
	struct record_list records;
	struct buffer scratch;
	int64_t stamp_ns, tolerance_ns;
	int error;
};

/*
 * Recording. A record is stamped with the present time, so put it straight after its read.
 * No memory, or too large a frame, is remembered and ends the recording: callers need not check.
 */
void source_put(struct source *source, unsigned kind, const char *name, struct span data);
/* The same, but only if it differs from the snapshot; returns whether it did. */
bool source_update(struct source *source, unsigned kind, const char *name, struct span data);
void source_put_words(struct source *source, unsigned kind, const char *name, const uint64_t *words,
		      size_t count);
/* A RECORD_ERROR, if that is news. @error is a negative errno. */
bool source_error(struct source *source, const char *name, int error);
/* A RECORD_NOTE, if that is news. */
bool source_note(struct source *source, const char *name, const char *format, ...) PRINTF(3);
/* A RECORD_GONE for this name, or for each with this prefix, that the snapshot holds. */
bool source_gone(struct source *source, const char *name);
void source_gone_below(struct source *source, const char *prefix);

/*
 * Reading and recording in one step, by a path given as for printf. A missing path is recorded
 * as gone, any other failure as an error. Returns 1 if the snapshot changed, else 0.
 * source_read() records every time, as a counter needs; the other two only what is news.
 */
int source_read(struct source *source, const char *format, ...) PRINTF(2);
int source_describe(struct source *source, const char *format, ...) PRINTF(2);
int source_link(struct source *source, const char *format, ...) PRINTF(2);

/* Opens a path close-on-exec: a descriptor or a negative errno. */
int source_open(const struct source *source, int flags, const char *format, ...) PRINTF(3);
/* Reads a descriptor from offset 0 to its end into @into; -EFBIG past RECORD_MAX_SIZE. */
int read_whole(int fd, struct buffer *into);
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

/* For the sampler: the life of a source, and of its frames. */
void source_init(struct source *source, const struct source_type *type,
		 const struct options *options, int root_fd);
/* Calls open(); after a failure the source is as new, but for its status. */
int source_start(struct source *source);
void source_stop(struct source *source);
/* The words for a negative errno from a source. */
const char *source_strerror(int error);
/* A record read within @tolerance_ns of the last stored time shares it. */
void source_begin_frame(struct source *source, int64_t t_ns, int64_t tolerance_ns);

#define SOURCE(number, constant, name) extern const struct source_type name##_source;
#include "format/sources.def"
#undef SOURCE
