/* The view `sensors` in a report: the files sampled with -f, and the sensors of devices. */
#pragma once

#include "analyze/report/gather.h"

void files_gather_sensors(struct gathering *g);
