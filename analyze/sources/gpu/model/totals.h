/*
 * What is computed once, at the end of a run, from the stored rows: each client's likeliest user,
 * the sums for each minute, gpu_totals and `summary`.
 */
#pragma once

#include "analyze/replay/model.h"

/* If the recorder did not look for @all_clients, as with -p, devices get no row in `summary`. */
void gpu_totals_finish(struct import *import, bool all_clients);
