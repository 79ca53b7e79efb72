#pragma once

#include "analyze/report/overview/ranking.h"

extern const struct ranking gpu_rankings[];

/* Another module that knows a GPU's load adds it to this table, with this order. */
extern const struct ranking_table gpu_busiest;
#define GPU_BUSIEST_ORDER 100
