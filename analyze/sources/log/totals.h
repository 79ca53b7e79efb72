#pragma once

#include "analyze/replay/totals.h"

/* The module's totals(). */
void log_summarize(struct import *import);
