/* Timelines in a terminal: a line of bars for each, above an axis. */
#pragma once

#include "analyze/report/terminal/screen.h"

#define PEAK_WIDTH 9 /* 1.00 GB/s */

/* Draws the timelines of @report, which may be a close-up, over its window. */
void terminal_put_timelines(struct screen *screen, const struct report *report, size_t indent);
