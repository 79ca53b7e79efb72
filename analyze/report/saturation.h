/* Finding the times at which an engine or a link was full. */
#pragma once

#include "analyze/report/gather.h"

/* How long a state has to last to be worth a finding. */
#define SUSTAINED_NS (5 * NS_PER_S)

/*
 * Finds where @series stayed at @level or above. In a long report the series holds only the means
 * of minutes; @samples is then used to read promising minutes again, sample by sample.
 */
struct stretches find_saturation(struct gathering *g, const struct series *series, double level,
				 const struct track_query *samples);
/* A sentence on how often it happened, with a blank before it; "" if it happened once. */
const char *repeats_text(struct gathering *g, const struct stretches *found);
