/* What is worked out once from the stored rows: users, roll-ups, gpu_totals and summary. */
#pragma once

#include "analyze/replay/model.h"

/* Without @all_clients, as under -p, devices have no figure in `summary`. 0 or -ENOMEM. */
int gpu_totals_finish(struct import *import, bool all_clients);
