/* What devices' own loads change in `summary`. It is computed from stored rows alone. */
#pragma once

#include "analyze/replay/model.h"

/*
 * Gives a device that counts its own busy time its rows, and lowers the coverage of whatever may
 * lack some unattributed load. This concerns the devices whose load is from @source. Call it from
 * a module's totals(), when the clients' rows are in `summary`.
 */
void gpu_load_summarize(struct import *import, enum source_id source);
/*
 * Gives each ROCm process the engine '?' too, since its compute time is unknown even at a load that
 * is too low or too brief to be unattributed. Call it after gpu_load_summarize().
 */
void gpu_load_summarize_rocm(struct import *import, bool all_clients);
