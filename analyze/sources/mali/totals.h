/* How the tables of schema.sql relate to time, and the module's rows of `summary`. */
#pragma once

#include "analyze/replay/totals.h"

/* With this flag the machine has several GPUs, and the subjects of `summary` start with the device.
 */
#define MALI_SEVERAL "several_mali_gpus"

extern const struct table mali_table_list[];

void mali_summarize(struct import *import);
