/* The pictures of the HTML report. All have the report's window as their time axis. */
#pragma once

#include "analyze/report/report.h"

/* A timeline tells its values on hover for this many equal parts of its time, at most. */
#define HOVER_COLUMNS 60

/* @columns is how finely time is drawn, and @top the value at the upper edge. */
void svg_timeline(FILE *file, const struct report *report, const struct timeline *timeline,
		  double top, int columns);
void svg_axis(FILE *file, const struct report *report);
void svg_mark_names(FILE *file, const struct report *report);
