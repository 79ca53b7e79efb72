/*
 * Writes that wait to be done, so that a second thread can do them while the replay goes on. About
 * half of a replay's work is SQLite's.
 *
 * Only one thread uses SQLite at a time. The second thread runs only after backlog_hand_over(), and
 * every function of sqlite.h that touches the connection first calls backlog_finish(). So writes
 * happen in order, and a query sees all that came before it.
 */
#pragma once

#include <stddef.h>

struct backlog;

/*
 * Returns SQLITE_OK or a code of failure. It may run on the second thread, so it must not print,
 * exit, or allocate other than through SQLite.
 */
typedef int backlog_write(void *data);

struct backlog *backlog_new(void);
/* Waits for the second thread, and drops the writes that it has not been given. */
void backlog_free(struct backlog *backlog);

/* Returns room for @size bytes, which the caller fills at once, and which @write is then given. */
void *backlog_add(struct backlog *backlog, backlog_write *write, size_t size);

/*
 * Both return the code of the first write that has failed, or SQLITE_OK. No later write is done.
 */

/* Gives the writes to the second thread, if there are enough of them to be worth waking it. */
int backlog_hand_over(struct backlog *backlog);
/* Does all the writes, and leaves the second thread idle. */
int backlog_finish(struct backlog *backlog);
