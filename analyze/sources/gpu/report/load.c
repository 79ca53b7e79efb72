/* The load that devices themselves report, and the part of it that no client explains. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"

#include <math.h>

#define HOLDERS_NAMED 3

#define LOAD_OF "SELECT t_ns, dt_ns, utilization AS value"

static const struct track_query load_query = {
	LOAD_OF ", device FROM gpu_device_load WHERE" IN_WINDOW,
	LOAD_OF ", peak_utilization AS peak, device FROM gpu_device_load_by_minute WHERE" IN_WINDOW,
};

static const char one_load_query[] =
	LOAD_OF " FROM gpu_device_load WHERE" IN_WINDOW "AND device = ?4";

static const struct track_query unattributed_query = {
	LOAD_OF ", device FROM gpu_unattributed_load WHERE" OVER_WINDOW,
	.levels = true,
	.exact = true,
};

static bool has_unattributed(const struct gpu_report *gpus, const char *device)
{
	for (size_t i = 0; i < gpus->unattributed.count; i++)
		if (!strcmp(gpus->unattributed.items[i]->names[0], device))
			return true;
	return false;
}

/* An owner whose counters stood still may be the one that did the unattributed work. */
static void doubt_idleness(const struct gpu_report *gpus, const struct grouping *usage)
{
	for (size_t i = 0; i < usage->uses.count; i++) {
		struct use *use = usage->uses.items[i];

		if (!use->engine && has_unattributed(gpus, use->owner->device))
			use->busy_ns = use->utilization = NAN;
	}
}

static void list_among_engines(struct gpu_report *gpus, struct engine_load *load)
{
	struct engine_load **place = APPEND(gpus->engines);

	for (; place > gpus->engines.items && !(place[-1]->mean >= load->mean); place--)
		*place = place[-1];
	*place = load;
}

void gpu_gather_loads(struct gathering *g)
{
	struct tracks tracks = tracks_read(g->report, g->db, &load_query);
	struct gpu_report *gpus = gpu_report(g);

	gpus->unattributed = tracks_read(g->report, g->db, &unattributed_query);
	doubt_idleness(gpus, &gpus->processes);
	doubt_idleness(gpus, &gpus->cgroups);
	doubt_idleness(gpus, &gpus->names);
	for (size_t i = 0; i < tracks.count; i++) {
		const char *device = tracks.items[i]->names[0];
		struct engine_load *load = arena_alloc(&g->report->arena, sizeof(*load));

		*load = (struct engine_load){
			.device = device,
			.title = report_text(g->report, "%s as a whole", device),
			.busy = tracks.items[i]->first,
			.hz = gpu_sensor_series(g, device, "frequency"),
			.samples = { one_load_query, .subject = { TEXT(device) } },
			.mean = series_mean(tracks.items[i]->first),
		};
		*APPEND(gpus->own_loads) = load;
		if (has_unattributed(gpus, device) || !gpu_has_known_engine(gpus, device))
			list_among_engines(gpus, load);
	}
}

/* A sentence that names the processes that had the device open, with a blank before it. */
static const char *holders_text(struct gathering *g, const char *device, struct point when)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT coalesce(comm, '(unnamed)'), pid FROM gpu_clients c"
		" WHERE recording = ?1 AND first_ns <= ?3 AND last_ns >= ?2 AND device = ?4"
		" GROUP BY 1, 2 ORDER BY max(first_ns) DESC, pid DESC",
		INT(g->report->window.recording), INT(when.t_ns), INT(when.t_ns + when.dt_ns),
		TEXT(device));
	const char *text = " It was held open by";
	size_t count = 0;

	for (; db_next(g->db, row); count++)
		if (count < HOLDERS_NAMED)
			text = report_text(g->report, "%s%s %s", text, count ? "," : "",
					   gpu_process_name(g->report, gather_text(g, row, 0),
							    column_real(row, 1)));
	if (count > HOLDERS_NAMED)
		text = report_text(g->report, "%s and %zu more", text, count - HOLDERS_NAMED);
	return count ? report_text(g->report, "%s.", text) : "";
}

void rule_unattributed_load(struct gathering *g)
{
	const struct tracks *tracks = &gpu_report(g)->unattributed;

	for (size_t i = 0; i < tracks->count; i++) {
		const char *device = tracks->items[i]->names[0];
		struct stretches found = series_stretches(tracks->items[i]->first, 0.01, 1);
		const struct engine_load *load = gpu_own_load(gpu_report(g), device);
		struct point when = found.longest;
		struct finding *finding;

		if (!found.count)
			continue;
		finding = finding_add(g, device, when.t_ns, when.dt_ns);
		finding->title = report_text(g->report,
					     "GPU %s did work that no client accounts for", device);
		finding->detail = report_text(
			g->report,
			"That work kept it busy for %s of the time. ROCm does such work, and so may a "
			"process that the recorder cannot see.%s%s",
			share_text(when.value), holders_text(g, device, when),
			repeats_text(g, &found));
		if (load)
			finding_show(finding, device, AS_SHARE, load->busy);
	}
}
