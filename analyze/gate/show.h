#pragma once

#include "analyze/gate/comparison.h"

/* Prints a table for each section, with verdicts if @gating. */
void comparison_show(const struct comparison *comparison, bool gating);
