#pragma once

#include "analyze/replay/totals.h"

/* The module's totals(): the bytes of each die, and those that devices counted themselves. */
void pcie_summarize(struct import *import);
