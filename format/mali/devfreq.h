/* The GPU's clock, from its devfreq files. */
#pragma once

#include "format/base/span.h"

/* One reading of the files cur_freq and trans_stat. What could not be read is 0. */
struct mali_clock {
	uint64_t hz;
	/*
	 * From trans_stat: the sum of the times at each frequency, and of time x frequency. Both
	 * may wrap.
	 */
	uint64_t ms, hz_ms;
};

struct mali_clock mali_clock_parse(struct span cur_freq, struct span trans_stat);
/* The mean frequency between two readings, or 0 if unknown. */
double mali_clock_mean_hz(const struct mali_clock *before, const struct mali_clock *after);
