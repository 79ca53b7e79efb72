/* The part of the system's model that reads the machine's CPUs, memory and thermal zones. */
#pragma once

#include "analyze/sources/system/gauges.h"

/* CPU time comes in ticks of 10 ms, so a shorter time than this gives no useful share. */
#define SHARE_LEAST_NS (200 * NS_PER_MS)

/* @read_ns is when the sample's readings were taken. */
void machine_step(struct gauges *gauges, struct import *import, const struct step *step,
		  int64_t read_ns);
/* Ends every level where it was last read, as before a gap and at the end of the run. */
void machine_break(struct gauges *gauges, struct import *import);
