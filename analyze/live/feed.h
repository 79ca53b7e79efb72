/*
 * A feed follows one input that may still grow: a ring, a file or a pipe. It keeps a reader of what
 * there is now, through a rotating ring, a restarted recorder and a replaced file.
 *
 *	while (running) {
 *		feed_wait(feed, 1000);
 *		if (feed_update(feed) > 0)
 *			replay_the_newest_span_of(feed_reader(feed));
 *	}
 */
#pragma once

#include "format/container/reader.h"

/* How often a file or a ring is worth looking at. A recorder writes once a second. */
#define FEED_LOOK_MS 250

struct feed;

/*
 * Both return NULL after a message. Of a pipe, only about the newest 64 MiB are kept, in temporary
 * files. feed_of_pipe() takes over @fd.
 */
struct feed *feed_open(const char *path);
struct feed *feed_of_pipe(int fd, const char *name);
void feed_free(struct feed *feed);
/* Has it keep all of a pipe. */
void feed_keep_all(struct feed *feed);

/* The descriptor that becomes readable when there is news, or -1 if there is none to poll. */
int feed_descriptor(const struct feed *feed);
/* Sleeps for @most_ms, or until a pipe has news or a signal arrives. */
void feed_wait(const struct feed *feed, int most_ms);
/*
 * Waits for news of a pipe, and returns true if there is none for a moment. A running recorder
 * pauses after each write, and `cat` does not.
 */
bool feed_pauses(const struct feed *feed);
/*
 * Takes in what is new, without waiting. Returns 1 if there was anything, else 0, or a negative
 * errno after a message if a pipe cannot be read on. A file or a ring that cannot be opened again
 * gets a message, and its reader stays as it was.
 */
int feed_update(struct feed *feed);

/* It may have no run yet. It and its runs are valid until the next feed_update(). */
struct reader *feed_reader(const struct feed *feed);
/* What messages call it. */
const char *feed_name(const struct feed *feed);
bool feed_is_folder(const struct feed *feed);
/* Whether it is a pipe that has been closed. A file or a ring can always get more. */
bool feed_has_ended(const struct feed *feed);
/* The time since the input last grew. At first, that is a file's or a folder's age. */
int64_t feed_silence_ns(const struct feed *feed);
