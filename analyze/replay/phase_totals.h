/* Makes `phases`, the run's own rows of `summary` and the run's parts from its marks and work. */
#pragma once

#include "analyze/replay/phases.h"
#include "analyze/replay/totals.h"

/* Starts as { 0 }. */
struct phase_totals {
	struct phases phases;
	ARRAY(struct run_part) parts;
};

/*
 * Also points import->phases and import->parts into @totals. @running says that the run went on
 * after its last sample, so that the last phase may have had more work.
 */
void phase_totals_compute(struct phase_totals *totals, struct import *import, bool running);
void phase_totals_free(struct phase_totals *totals);
