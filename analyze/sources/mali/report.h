/* Mali's metrics in a report: queues and shader units by how busy they were, memory and content. */
#pragma once

#include "analyze/report/gather.h"

void mali_gather_metrics(struct gathering *g);
