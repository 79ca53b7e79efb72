/*
 * The source `run`: the machine's identity, the clocks, the state of each other source, and the
 * user's marks and work. Any thread may add to it.
 */
#pragma once

#include "capture/core/source.h"
#include "capture/output/spool.h"

struct run_log {
	struct monitor monitor;
	struct source source;
	struct spool *spool;
	int64_t last_ns;
};

/* Reads the machine's identity. The records are kept until run_log_start() writes them. */
void run_log_init(struct run_log *log, const struct options *options, int root_fd);
void run_log_free(struct run_log *log);
/* The recorded host name, without its newline; empty if it is unknown. */
struct span run_log_host(const struct run_log *log);
/* Writes the first frame. After this, each of the calls below writes a frame of its own. */
void run_log_start(struct run_log *log, struct spool *spool, int64_t start_ns);
/*
 * Writes the last frame, which removes the note "running". That is how a reader tells the true end
 * of a run from the end of a cut or of a saved ring.
 */
void run_log_stop(struct run_log *log, int64_t t_ns);

/* @t_ns is the frame's time, from the start of the run. */
void run_log_clock(struct run_log *log, int64_t t_ns);
void run_log_mark(struct run_log *log, int64_t t_ns, struct span text);
void run_log_work(struct run_log *log, uint64_t count);
/*
 * Records the result of opening a source: @error, which is 0 or a negative errno, and its status.
 */
void run_log_source(struct run_log *log, const struct source *source, int error);
/* Records a crash dump with its @note, or with NULL that the kernel has deleted it. */
void run_log_crash_dump(struct run_log *log, const char *name, const char *note);
