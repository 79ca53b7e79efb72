/* What a report says of whole GPUs: their names and clocks, and what other sources offer. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/humanize.h"
#include "format/gpu/driver_quirks.h"

#include <stdlib.h>

#define DEVICES_NAMED 4
#define CLOCKS_DRAWN 10

static const struct track_query clock_query = {
	"SELECT t_ns, dt_ns, value, device FROM sensors WHERE" OVER_WINDOW
	"AND name = 'frequency' AND device <> '' AND number > 0",
	.levels = true,
};

const struct engine_load *gpu_own_load(const struct gpu_report *gpus, const char *device)
{
	for (size_t i = 0; i < gpus->own_loads.count; i++)
		if (!strcmp(gpus->own_loads.items[i]->device, device))
			return gpus->own_loads.items[i];
	return NULL;
}

const char *gpu_driver_of(struct gathering *g, const char *device)
{
	sqlite3_stmt *row = db_query(
		g->db, "SELECT driver FROM gpu_clients WHERE recording = ? AND device = ? LIMIT 1",
		INT(g->report->window.recording), TEXT(device));
	const char *driver = "";

	while (db_next(g->db, row))
		driver = gather_text(g, row, 0);
	return driver;
}

const struct series *gpu_sensor_series(struct gathering *g, const char *device, const char *name)
{
	struct track_query query = {
		"SELECT t_ns, dt_ns, number AS value FROM sensors WHERE" OVER_WINDOW
		"AND device = ?4 AND name = ?5 AND number > 0",
		.levels = true,
		.subject = { TEXT(device), TEXT(name) },
	};
	struct tracks tracks = tracks_read(g->report, g->db, &query);

	return tracks.count ? tracks.items[0]->first : report_series(g->report);
}

bool gpu_has_known_engine(const struct gpu_report *gpus, const char *device)
{
	for (size_t i = 0; i < gpus->engines.count; i++)
		if (!strcmp(gpus->engines.items[i]->device, device) &&
		    gpus->engines.items[i]->busy->count)
			return true;
	return false;
}

void gpu_offer_clock(struct gathering *g, const char *device, const struct series *hz)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->clocks.count; i++)
		if (!strcmp(gpus->clocks.items[i].device, device))
			return;
	if (series_peak(hz) > 0)
		*APPEND(gpus->clocks) = (struct device_clock){ device, hz };
}

void gpu_offer_load(struct gathering *g, const char *device, const struct series *busy,
		    struct track_query samples)
{
	struct gpu_report *gpus = gpu_report(g);
	struct engine_load *load;

	if (gpu_has_known_engine(gpus, device))
		return;
	load = arena_alloc(&g->report->arena, sizeof(*load));
	*load = (struct engine_load){ .device = device, .busy = busy, .samples = samples };
	*APPEND(gpus->engines) = load;
}

void gpu_offer_description(struct gathering *g, const char *device, const char *text)
{
	struct gpu_report *gpus = gpu_report(g);
	struct device_description *place = APPEND(gpus->descriptions);

	/* They are kept in order of device, and a device's texts in the order offered. */
	for (; place > gpus->descriptions.items && strcmp(place[-1].device, device) > 0; place--)
		*place = place[-1];
	*place = (struct device_description){ device, text };
}

static void tell_of_estimates(struct gathering *g)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT DISTINCT coalesce(driver, '') FROM gpu_totals JOIN gpu_clients USING (recording, client)"
		" WHERE recording = ? AND estimated AND busy_ns > 0 ORDER BY 1",
		INT(g->report->window.recording));

	while (db_next(g->db, row))
		if (driver_quirks_find(span_of(column_text(row, 0)))->counts_waiting_job)
			report_fact(
				g->report,
				"Busy times include a queued job, and so can be up to twice too high.");
		else
			report_fact(
				g->report,
				"Busy times are estimates, from the driver's sampled percentages.");
}

/*
 * A client's device may be known only by its node. If gpu_devices has the GPUs of its driver, it is
 * one of those, and not a further one.
 */
void gpu_describe_drivers(struct gathering *g)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT device, driver, 1 FROM gpu_clients WHERE recording = ?1 AND device IS NOT NULL"
		"  AND (device IN (SELECT device FROM gpu_devices WHERE recording = ?1)"
		"   OR NOT EXISTS (SELECT * FROM gpu_devices d WHERE d.recording = ?1 AND d.driver = gpu_clients.driver))"
		" UNION SELECT device, driver, 1 FROM gpu_devices WHERE recording = ?1"
		"  AND NOT EXISTS (SELECT * FROM gpu_clients c WHERE c.recording = ?1 AND c.device = gpu_devices.device)"
		" UNION SELECT device, model, 2 FROM gpu_devices WHERE recording = ?1"
		" ORDER BY 1, 3, 2",
		INT(g->report->window.recording));

	while (db_next(g->db, row))
		gpu_offer_description(g, gather_text(g, row, 0), gather_text(g, row, 1));
}

static bool are_several(const struct gpu_report *gpus)
{
	size_t count = gpus->descriptions.count;

	return count && strcmp(gpus->descriptions.items[0].device,
			       gpus->descriptions.items[count - 1].device);
}

/* Joins the texts of the device at @index into @text, and returns the next device's index. */
static size_t join_descriptions(const struct gpu_report *gpus, size_t index, struct buffer *text)
{
	const struct device_description *all = gpus->descriptions.items;
	const char *device = all[index].device;

	buffer_clear(text);
	for (; index < gpus->descriptions.count && !strcmp(all[index].device, device); index++)
		if (*all[index].text)
			buffer_printf(text, "%s%s", text->size ? ", " : "", all[index].text);
	return index;
}

void gpu_name_devices(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);
	struct buffer text = { 0 }, about = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < gpus->descriptions.count; count++) {
		const char *device = gpus->descriptions.items[i].device;

		i = join_descriptions(gpus, i, &about);
		if (count >= DEVICES_NAMED)
			continue;
		buffer_printf(&text, "%s%s", count ? ", " : "", device);
		if (about.size && strcmp(device, about.data))
			buffer_printf(&text, " (%s)", about.data);
	}
	if (count > DEVICES_NAMED)
		buffer_printf(&text, " and %zu more", count - DEVICES_NAMED);
	if (count)
		report_fact(g->report, "GPU%s: %s.", plural(count), buffer_text(&text));
	tell_of_estimates(g);
	buffer_free(&text);
	buffer_free(&about);
}

void gpu_draw(struct gathering *g, const char *device, struct timeline timeline)
{
	timeline.device = device;
	report_timeline(g->report, timeline);
}

/* With several GPUs, each one's timelines form a group, and those groups come first. */
void gpu_group_timelines(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);
	struct timeline *timelines = g->report->timelines.items;
	struct buffer about = { 0 };
	size_t grouped = 0;

	for (size_t i = 0; are_several(gpus) && i < gpus->descriptions.count;) {
		const char *device = gpus->descriptions.items[i].device, *group;

		i = join_descriptions(gpus, i, &about);
		group = report_text(g->report, about.size ? "GPU %s (%s)" : "GPU %s%s", device,
				    buffer_text(&about));
		for (size_t k = grouped; k < g->report->timelines.count; k++) {
			struct timeline timeline = timelines[k];

			if (!timeline.device || strcmp(timeline.device, device))
				continue;
			timeline.group = group;
			memmove(timelines + grouped + 1, timelines + grouped,
				(k - grouped) * sizeof(*timelines));
			timelines[grouped++] = timeline;
		}
	}
	buffer_free(&about);
}

void gpu_draw_clocks(struct gathering *g)
{
	struct tracks sensors = tracks_read(g->report, g->db, &clock_query);
	const struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < sensors.count; i++)
		gpu_offer_clock(g, sensors.items[i]->names[0], sensors.items[i]->first);
	for (size_t i = 0; i < gpus->engines.count; i++)
		if (gpus->engines.items[i]->hz)
			gpu_offer_clock(g, gpus->engines.items[i]->device,
					gpus->engines.items[i]->hz);
	for (size_t i = 0; i < MIN(gpus->clocks.count, CLOCKS_DRAWN); i++) {
		const struct device_clock *clock = &gpus->clocks.items[i];
		const char *name = gpus->clocks.count > 1 ? clock->device : "GPU";

		gpu_draw(g, clock->device,
			 (struct timeline){ "Clocks and sensors",
					    report_text(g->report, "%s clock", name), AS_FREQUENCY,
					    clock->hz, i > 0 });
	}
}

void gpu_report_free(void *state)
{
	struct gpu_report *gpus = state;

	free(gpus->engines.items);
	free(gpus->own_loads.items);
	free(gpus->clocks.items);
	free(gpus->descriptions.items);
	free(gpus->processes.owners.items);
	free(gpus->processes.uses.items);
	free(gpus->cgroups.owners.items);
	free(gpus->cgroups.uses.items);
	free(gpus->names.owners.items);
	free(gpus->names.uses.items);
	free(gpus->verdicts.items);
}
