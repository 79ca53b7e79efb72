#pragma once

#include "analyze/spans/table.h"

extern const struct table pcie_tables[];
/* Two of those, which totals are made from. */
extern const struct table *const pcie_die_minutes, *const pcie_device_minutes;
