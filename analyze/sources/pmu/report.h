/* The perf events given with -e, and instructions per cycle, in a report. */
#pragma once

#include "analyze/report/gather.h"

void pmu_gather_events(struct gathering *g);
