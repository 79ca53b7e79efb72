/*
 * Finds the hosts whose samples stop before those of the others. The analyzer's own clock plays no
 * part, so an archive gives the same answer on any day.
 */
#include "analyze/report/overview/parts.h"

#include <math.h>
#include <stdlib.h>

/* Hosts' files arrive at different times, and their clocks differ a little. */
#define SLACK_S 600

enum silence {
	BREAKS_OFF,
	STOPPED,
	ABSENT,
	UNDATED,
	OVERLAP,
	AHEAD,
	HEARD,
};

static const struct {
	const char *key, *text;
} silences[] = {
	[BREAKS_OFF] = { "breaks_off", "breaks off" },
	[STOPPED] = { "stopped", "recorder stopped" },
	[ABSENT] = { "absent", "not in the window" },
	[UNDATED] = { "no_clock", "clock not set" },
	[OVERLAP] = { "overlap", "boots overlap" },
	[AHEAD] = { "ahead", "ahead of the rest" },
};

static const struct column columns[] = {
	HOST_COLUMNS,
	{ "state" },
	{ NULL, "State" },
	{ "silent_ns", "Silent for" },
	{ "last_sample_utc" },
	{ NULL, "Last sample (UTC)" },
	{ 0 },
};

struct silent_host {
	const struct host *host;
	enum silence silence;
};

static int later_first(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return a > b ? -1 : a < b;
}

/*
 * The latest time that a tenth of the hosts reached, and at least two of three or more. So a few
 * clocks in the future cannot make all the other hosts look silent. NaN if no clock was set.
 */
static double common_end_s(const struct overview *overview)
{
	ARRAY(double) ends = { 0 };
	double end_s = NAN;

	for (size_t i = 0; i < overview->hosts.count; i++)
		if (!isnan(overview->hosts.items[i].last_s))
			*APPEND(ends) = overview->hosts.items[i].last_s;
	if (ends.count) {
		qsort(ends.items, ends.count, sizeof(*ends.items), later_first);
		end_s = ends.items[ends.count < 3 ? 0 : MAX((ends.count - 1) / 10, 1U)];
	}
	free(ends.items);
	return end_s;
}

static enum silence silence_of(const struct host *host, double end_s)
{
	bool is_current = host->last_s >= end_s - SLACK_S;

	if (!host->runs.count)
		return ABSENT;
	/* The run without a date may be the latest. */
	if (host->has_undated_run && !is_current)
		return UNDATED;
	if (!is_current)
		return host->ended ? STOPPED : BREAKS_OFF;
	if (host->last_s > end_s + SLACK_S)
		return AHEAD;
	/* One machine cannot record for longer than the time that passed. */
	if (!host->has_undated_run &&
	    host->recorded_ns / 1e9 > host->last_s - host->first_s + SLACK_S)
		return OVERLAP;
	return HEARD;
}

static int compare_silences(const void *left, const void *right)
{
	const struct silent_host *a = left, *b = right;

	if (a->silence != b->silence)
		return a->silence < b->silence ? -1 : 1;
	if (a->silence <= STOPPED && a->host->last_s != b->host->last_s)
		return a->host->last_s < b->host->last_s ? -1 : 1;
	return a->host < b->host ? -1 : a->host > b->host;
}

static size_t count_silent(const size_t *counts)
{
	return counts[BREAKS_OFF] + counts[STOPPED] + counts[ABSENT];
}

static const char *explain(struct overview *overview, const size_t *counts, double end_s)
{
	struct buffer text = { 0 };
	const char *note;

	if (isnan(end_s))
		return "No host's clock was set, so silence cannot be judged.";
	buffer_printf(&text, "%s more than 10 min before %s UTC.",
		      count_silent(counts) ? "A host is silent if its samples end"
					   : "No host is known to end",
		      overview_time(overview, end_s, false));
	if (counts[BREAKS_OFF])
		buffer_printf(&text, " Where a recording breaks off, the machine went down, its "
				     "newest files have not arrived, or its clock is behind.");
	if (counts[AHEAD])
		buffer_printf(&text, " A host that is ahead has a wrong clock, or else all the "
				     "rest fell silent.");
	if (counts[OVERLAP])
		buffer_printf(&text, " Where boots overlap, a clock was wrong or machines share a "
				     "name. One of those can fall silent unseen.");
	note = report_text(&overview->page, "%s", buffer_text(&text));
	buffer_free(&text);
	return note;
}

struct silent_count overview_find_silent(struct overview *overview)
{
	struct section *section = report_section(&overview->page, "silent",
						 "Hosts that fell silent, or may have", columns);
	ARRAY(struct silent_host) hosts = { 0 };
	double end_s = common_end_s(overview);
	size_t counts[HEARD + 1] = { 0 }, shown[HEARD] = { 0 };

	for (size_t i = 0; i < overview->hosts.count; i++) {
		const struct host *host = &overview->hosts.items[i];
		enum silence silence = silence_of(host, end_s);

		counts[silence]++;
		if (silence != HEARD)
			*APPEND(hosts) = (struct silent_host){ host, silence };
	}
	if (hosts.count)
		qsort(hosts.items, hosts.count, sizeof(*hosts.items), compare_silences);
	for (size_t i = 0; i < hosts.count; i++) {
		const struct host *host = hosts.items[i].host;
		enum silence silence = hosts.items[i].silence;
		double silent_ns = silence <= STOPPED ? round(end_s - host->last_s) * 1e9 : NAN;

		section_add(
			section,
			(struct row){ { HOST_CELLS(host), CELL_TEXT(silences[silence].key),
					CELL_TEXT(silences[silence].text),
					CELL_NUMBER(AS_TIME, silent_ns),
					CELL_TEXT(overview_time(overview, host->last_s, true)),
					CELL_TEXT(overview_time(overview, host->last_s, false)) },
				      .minor = shown[silence]++ >= OVERVIEW_BRIEF });
	}
	section->note = explain(overview, counts, end_s);
	free(hosts.items);
	return (struct silent_count){ count_silent(counts),
				      counts[UNDATED] + counts[OVERLAP] + counts[AHEAD] };
}
