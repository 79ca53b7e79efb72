/* The report's section of traffic by die on a machine without a PMU, from pcie_die_estimate. */
#pragma once

#include "analyze/report/gather.h"

void pcie_gather_estimate(struct gathering *g);
