/* The rules that turn the rows of `problems`, from every source, into findings. */
#pragma once

#include "analyze/report/findings.h"

void rule_device_fault(struct gathering *g);
void rule_not_measured(struct gathering *g);
