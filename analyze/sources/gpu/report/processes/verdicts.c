#include "analyze/sources/gpu/report/processes/verdicts.h"

#include "analyze/report/findings.h"
#include "analyze/sources/gpu/report/report.h"

#include <math.h>

static const char *name_of(const struct process_history *history)
{
	return history->comm ? history->comm : UNNAMED_PROCESS;
}

static double pid_of(const struct process_history *history)
{
	return history->pid == UNKNOWN ? NAN : (double)history->pid;
}

const char *process_text(const struct process_history *history)
{
	struct report *report = history->g->report;

	return gpu_process_name(report, report_text(report, "%s", name_of(history)),
				pid_of(history));
}

const char *times_text(const struct process_history *history, const struct series *times,
		       bool at_least)
{
	if (times->count < 2)
		return "";
	return report_text(history->g->report, " It happened %s%zu times, for %s in all.",
			   at_least ? "at least " : "", times->count,
			   units_time(series_known_ns(times)).text);
}

struct point longest_of(const struct series *times)
{
	struct point longest = { 0 };

	for (size_t i = 0; i < times->count; i++)
		if (times->items[i].dt_ns > longest.dt_ns)
			longest = times->items[i];
	return longest;
}

struct finding *verdict_add(const struct process_history *history, const char *rule,
			    const struct series *times)
{
	struct finding *verdict = APPEND(gpu_report(history->g)->verdicts);
	struct report *report = history->g->report;
	struct point when = longest_of(times);

	*verdict = (struct finding){ .rule = rule,
				     .subject = report_text(report, "%s", name_of(history)),
				     .t_ns = when.t_ns,
				     .dt_ns = when.dt_ns };
	if (times->count > 1) {
		struct series *occurrences = report_series(report);

		series_add_all(occurrences, times);
		verdict->occurrences = occurrences;
	}
	return verdict;
}

static const char *timeline_name(const struct process_history *history, const char *what)
{
	return gpu_timeline_name(history->g, name_of(history), pid_of(history), what);
}

struct series *verdict_show(const struct process_history *history, struct finding *verdict,
			    const char *what, enum quantity quantity)
{
	struct series *series;

	if (history->g->purpose != GATHER_ALL)
		return NULL;
	series = report_series(history->g->report);
	series->transient = true;
	finding_show(verdict, timeline_name(history, what), quantity, series);
	verdict->evidence.device = report_text(history->g->report, "%s", history->device);
	return series;
}

void verdict_show_memory(const struct process_history *history, struct finding *verdict)
{
	const struct grouping *processes = &gpu_report(history->g)->processes;

	for (size_t i = 0; i < processes->owners.count; i++) {
		const struct owner *owner = processes->owners.items[i];

		if ((isnan(owner->pid) ? UNKNOWN : (int64_t)owner->pid) == history->pid &&
		    !strcmp(owner->name, name_of(history)) &&
		    !strcmp(owner->device, history->device))
			finding_show(verdict, timeline_name(history, "memory"), AS_SIZE,
				     owner->memory);
	}
}

static void judge_process(const struct process_history *history)
{
	judge_growth(history, judge_pauses(history));
	judge_eviction(history);
}

void gpu_judge_processes(struct gathering *g)
{
	if (g->purpose != GATHER_TIMELINES)
		histories_read(g, judge_process);
}

void rule_of_verdicts(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->verdicts.count; i++) {
		const struct finding *verdict = &gpus->verdicts.items[i];
		struct finding *finding;

		if (strcmp(verdict->rule, g->rule->name))
			continue;
		finding = finding_add(g, verdict->subject, verdict->t_ns, verdict->dt_ns);
		finding->title = verdict->title;
		finding->detail = verdict->detail;
		finding->evidence = verdict->evidence;
		finding->occurrences = verdict->occurrences;
	}
}
