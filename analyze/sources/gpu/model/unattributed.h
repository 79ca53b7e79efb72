/* Compares each device's own load with the work of its clients. docs/sensors.md has the rule. */
#pragma once

#include "analyze/replay/model.h"

/*
 * Writes the view gpu_unattributed_load and its `problems` rows, for the devices whose load is a
 * sampled percentage from @source. The load and the clients' work must have been stored.
 */
void gpu_unattributed_find(struct import *import, enum source_id source);
