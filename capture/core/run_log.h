/* The run source: who and when, and what the recorder was told. Any thread may add to it. */
#pragma once

#include "capture/core/source.h"
#include "capture/output/spool.h"

struct run_log {
	struct monitor monitor;
	struct source source;
	struct spool *spool;
	int64_t last_ns;
};

/* Reads the machine's identity. Records wait for the first frame. */
void run_log_init(struct run_log *log, const struct options *options, int root_fd);
void run_log_free(struct run_log *log);
/* As recorded, without its newline; empty if unknown. */
struct span run_log_host(const struct run_log *log);
/* Writes the first frame. From here on, each call writes one. */
void run_log_start(struct run_log *log, struct spool *spool, int64_t start_ns);
/* Writes the last frame, which tells the run's true end from that of a cut or a saved ring. */
void run_log_stop(struct run_log *log, int64_t t_ns);

/* @t_ns is the frame's time, from the start of the run. */
void run_log_clock(struct run_log *log, int64_t t_ns);
void run_log_mark(struct run_log *log, int64_t t_ns, struct span text);
void run_log_work(struct run_log *log, uint64_t count);
/* Whether a source could be opened: 0 or a negative errno, with its status. */
void run_log_source(struct run_log *log, const struct source *source, int error);
void run_log_crash_dump(struct run_log *log, const char *name);
