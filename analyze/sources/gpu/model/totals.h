/* What is computed from the stored rows. */
#pragma once

#include "analyze/replay/totals.h"

/* With this flag the recorder did not look for all clients, and devices get no row in `summary`. */
#define GPU_ONLY_PID "gpu_only_pid"

/* The files of queries/ that a cut or a merge runs too. */
extern const char gpu_name_sole_users[], gpu_name_users[];
extern const char gpu_fill_engine_blocks[], gpu_revise_engine_blocks[];

/* At the end of a replay: each client's likeliest user, and the sums for each block. */
void gpu_totals_finish(struct import *import, bool has_shared_clients);
/* The module's totals(): gpu_totals and `summary`. */
void gpu_summarize(struct import *import);
