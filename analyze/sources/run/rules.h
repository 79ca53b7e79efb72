/* The rules about the run as a whole, and those that turn the rows of `problems` into findings. */
#pragma once

#include "analyze/report/findings.h"

void rule_device_fault(struct gathering *g);
void rule_unclean_restart(struct gathering *g);
void rule_not_measured(struct gathering *g);
