/* Turns the inputs of diff into the runs of a comparison. */
#pragma once

#include "analyze/gate/comparison.h"

/*
 * Loads the new run and the baselines that outcome->arguments name into @comparison, which starts
 * as { 0 }. Returns 0, or a negative errno after a message.
 */
int runs_load(struct comparison *comparison, struct outcome *outcome);
