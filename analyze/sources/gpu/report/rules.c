/* Findings about GPU engines that are full. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"
#include "format/gpu/driver_quirks.h"

#include <math.h>

#define OF_ENGINE " WHERE recording = ?1 AND device = ?2 AND engine = ?3 AND busy_ns > 0"

/* The whole minutes run from ?5 to ?6. SQLite adds them up, as the clients may be very many. */
static const char main_user_query[] =
	"SELECT coalesce(comm, '" UNNAMED_PROCESS "'), pid, total(load_ns) FROM ("
	" SELECT comm, pid, utilization * dt_ns AS load_ns FROM gpu_work" OF_ENGINE
	" AND t_ns >= ?4 AND t_ns < ?5"
	" UNION ALL SELECT comm, pid, utilization * dt_ns FROM gpu_usage_by_minute" OF_ENGINE
	" AND t_ns >= ?5 AND t_ns < ?6"
	" UNION ALL SELECT comm, pid, utilization * dt_ns FROM gpu_work" OF_ENGINE
	" AND t_ns >= ?6 AND t_ns < ?7"
	") GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 1";

const char *gpu_process_name(struct report *report, const char *name, double pid)
{
	return isnan(pid) ? name : report_text(report, "%s (pid %.0f)", name, pid);
}

static const char *main_user(struct gathering *g, const struct engine_load *engine,
			     struct point when)
{
	int64_t to_ns = when.t_ns + when.dt_ns;
	int64_t first_ns =
		MIN((when.t_ns + NS_PER_MINUTE - 1) / NS_PER_MINUTE * NS_PER_MINUTE, to_ns);
	sqlite3_stmt *row =
		db_query(g->db, main_user_query, INT(g->report->window.recording),
			 TEXT(engine->device), TEXT(engine->name), INT(when.t_ns), INT(first_ns),
			 INT(MAX(to_ns / NS_PER_MINUTE * NS_PER_MINUTE, first_ns)), INT(to_ns));
	const char *text = "";

	while (db_next(g->db, row))
		text = report_text(
			g->report, " The main user was %s, at %s.",
			gpu_process_name(g->report, column_text(row, 0), column_real(row, 1)),
			share_text(column_real(row, 2) / (double)when.dt_ns));
	return text;
}

static void judge_engine(struct gathering *g, const struct engine_load *engine)
{
	const char *device = engine->device, *name = engine->name;
	struct stretches found = find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples);
	struct report *report = g->report;
	struct point when = found.longest;
	struct finding *finding;

	if (!found.count)
		return;
	finding = finding_add(g, device, when.t_ns, when.dt_ns);
	finding->title = report_text(report, "GPU %s was saturated", device);
	if (name) {
		finding->subject = report_text(report, "%s/%s", device, name);
		finding->title =
			report_text(report, "The %s engine of %s was saturated", name, device);
	}
	finding->detail =
		report_text(report, "Busy %s of the time.%s%s", share_text(when.value),
			    name ? main_user(g, engine, when) : "", repeats_text(g, &found));
	finding->occurrences = found.all;
	finding_show(finding, finding->subject, AS_SHARE, engine->busy);
}

static bool is_several_rings(struct gathering *g, const struct engine_load *engine)
{
	const char *single;

	if (!engine->name)
		return false;
	single = driver_quirks_find(span_of(gpu_driver_of(g, engine->device)))->only_single_ring;
	return single && strcmp(engine->name, single);
}

/*
 * Only the device's own load can tell whether an engine of several rings was full. Otherwise that
 * load is judged only if it is among the engines.
 */
static bool needs_own_verdict(struct gathering *g, const struct engine_load *load)
{
	struct gpu_report *gpus = gpu_report(g);
	bool needed = false;

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		bool rings;

		if (strcmp(engine->device, load->device))
			continue;
		rings = is_several_rings(g, engine);
		if (engine == load || (rings && series_peak(engine->busy) >= ENGINE_FULL))
			needed = true;
		else if (!rings &&
			 find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples).count)
			return false;
	}
	return needed;
}

void rule_engine_saturated(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];

		if (engine != gpu_own_load(gpus, engine->device) && !is_several_rings(g, engine))
			judge_engine(g, engine);
	}
	for (size_t i = 0; i < gpus->own_loads.count; i++)
		if (needs_own_verdict(g, gpus->own_loads.items[i]))
			judge_engine(g, gpus->own_loads.items[i]);
}

void rule_ring_busy(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		struct stretches found = { 0 };
		struct finding *finding;

		if (is_several_rings(g, engine))
			found = find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples);
		if (!found.count)
			continue;
		finding = finding_add(g,
				      report_text(g->report, "%s/%s", engine->device, engine->name),
				      found.longest.t_ns, found.longest.dt_ns);
		finding->title = report_text(
			g->report, "The %s engine of %s did one ring's worth of work or more",
			engine->name, engine->device);
		finding->detail = report_text(
			g->report,
			"Busy %s of the time, summed over its rings. The driver does not say how many "
			"there are, so the engine may have had room for more.%s",
			share_text(found.longest.value), main_user(g, engine, found.longest));
		finding_show(finding, finding->subject, AS_SHARE, engine->busy);
	}
}
