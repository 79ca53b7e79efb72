/* For the models of slow sources, which are sampled about once a second: see struct model. */
#pragma once

#include "analyze/replay/totals.h"

/*
 * The coverage of a figure that is known for @known_ns of the run. A cut can end up to a second
 * after a slow source's last sample. Nothing is missing there, so that time counts as known too.
 */
double slow_coverage(struct import *import, enum source_id source, int64_t known_ns);
