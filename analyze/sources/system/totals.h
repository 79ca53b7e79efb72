#pragma once

#include "analyze/replay/totals.h"

/* The module's totals(). */
void system_summarize(struct import *import);
