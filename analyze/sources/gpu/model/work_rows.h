/*
 * Stores the work of each client on each engine in each interval. That is most of a database, and
 * SQLite takes far longer over a row than over a number in it. So steady work is stored in *packs*
 * of many intervals, and only the rest gets a row for each interval. schema.sql defines both.
 */
#pragma once

#include "analyze/replay/model.h"

/* A row of stored_gpu_work. @busy_ns or @cycles may be UNKNOWN. */
struct interval_work {
	int64_t t_ns, dt_ns, engine_id, client;
	int64_t busy_ns, cycles, extra_ns;
	bool may_pack; /* only if it has no cycles, and most intervals have its @extra_ns */
};

struct work_rows;

struct work_rows *work_rows_new(struct import *import);
/* The caller keeps an *@open_pack for each client and engine. It may start as any number. */
void work_rows_add(struct work_rows *rows, size_t *open_pack, const struct interval_work *work);
/* Call for each interval, before any work in it is added. */
void work_rows_start_interval(struct work_rows *rows, int64_t t_ns, int64_t dt_ns);
/* A query sees all the work only after this. */
void work_rows_flush(struct work_rows *rows);
void work_rows_free(struct work_rows *rows);
