/* The figures that are derived from Mali's counters. */
#pragma once

#include "format/base/span.h"

#define MALI_MAX_FORMULAS 4

/* Both texts are terms: see term.h. */
struct mali_formula {
	unsigned architectures; /* enum mali_architecture */
	const char *numerator, *denominator;
	bool unverified; /* it is ours, not Arm's */
};

struct mali_metric {
	const char *name, *category, *unit, *title;
	/*
	 * A GPU uses the first formula for its architecture whose counters it all has. If there is
	 * none, the GPU lacks the metric.
	 */
	struct mali_formula formulas[MALI_MAX_FORMULAS];
};

extern const struct mali_metric mali_metrics[];
extern const size_t mali_metric_count;
