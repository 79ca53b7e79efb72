/* Figures and times as a person reads them. */
#pragma once

#include "analyze/report/report.h"

struct phrase {
	char text[160];
};

/* "45.2 %", "1.50 GB/s", "unknown". */
struct label humanize_figure(enum quantity quantity, double value);
const char *humanize_unit(enum quantity quantity);
/* The quantity that a view's unit column names. */
enum quantity humanize_quantity(const char *unit);
/* One character that is as high as @value, where @top is the highest. "_" is 0, and "·" unknown. */
const char *humanize_bar(double value, double top);
/* A time from the start of the run, precise enough to look up: "12.5 s", "2 h 05 min 07 s". */
struct label humanize_offset(int64_t t_ns);

/* The device's wall time in strftime()'s @format, where %z reads +01:00. "" if it is unknown. */
struct label humanize_wall(const struct report *report, int64_t t_ns, const char *format);
/* Its time of day, with the date if the report covers more than one. */
struct label humanize_clock(const struct report *report, int64_t t_ns);
/* "2 s to 9 s (14:03:09 to 14:03:16)" */
struct phrase humanize_span(const struct report *report, int64_t t_ns, int64_t dt_ns);
/* Its length, when it began, how often it ran and its work. */
struct phrase humanize_phase(const struct report *report, const struct phase_section *phase);

/* The sentences that close the findings: what was checked, and what could not be. */
void humanize_checkups(const struct report *report, struct buffer *checked,
		       struct buffer *unchecked);

#define share_text(value) humanize_figure(AS_SHARE, value).text
#define plural(count) ((count) == 1 ? "" : "s")
