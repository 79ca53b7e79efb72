/* GPU clocks, the devices' other sensors, and files sampled with -f. */
#include "analyze/report/gather.h"
#include "analyze/report/humanize.h"

#define SENSORS_BRIEF 3
#define DRAWN_MOST 10

enum {
	DEVICE,
	NAME,
	UNIT
};

static const struct track_query sensor_query = {
	"SELECT t_ns, dt_ns, value * iif(unit = '%', 0.01, 1), NULL, NULL, NULL,"
	" device, name, iif(unit = '%', 'share', unit) FROM sensors WHERE" OVER_WINDOW
	"AND typeof(value) IN ('integer', 'real') AND (name <> 'profiling' OR device IS NULL)",
	.levels = true,
};

static const struct column columns[] = {
	{ "name", "Sensor" }, { "device", "Device" },
	{ "mean", "Mean" },   { "peak", "Peak" },
	{ "unit" },	      { 0 },
};

static bool is_clock(const struct track *track)
{
	return *track->names[DEVICE] && !strcmp(track->names[NAME], "frequency");
}

static void draw_clocks(struct gathering *g)
{
	for (size_t i = 0; i < MIN(g->clock_count, DRAWN_MOST); i++) {
		const char *name = g->clock_count > 1 ? g->clocks[i].device : "GPU";

		report_timeline(g->report,
				(struct timeline){ "Clocks and sensors",
						   report_text(g->report, "%s clock", name),
						   AS_FREQUENCY, g->clocks[i].hz, i > 0 });
	}
}

void gather_sensors(struct gathering *g)
{
	struct report *report = g->report;
	struct tracks tracks = tracks_read(report, g->db, &sensor_query);
	struct section *section = NULL;

	for (size_t i = 0; i < tracks.count; i++)
		if (is_clock(tracks.items[i]))
			gather_clock(g, tracks.items[i]->names[DEVICE], tracks.items[i]->first);
	draw_clocks(g);
	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];
		const char *const *names = track->names;
		enum quantity quantity = humanize_quantity(names[UNIT]);
		bool several = !tracks_share(tracks.items[0], tracks.items[tracks.count - 1], NAME);

		if (is_clock(track))
			continue;
		if (!section)
			section = report_section(report, "sensors", "Sensors", columns);
		section_add(section,
			    (struct row){ { CELL_TEXT(names[NAME]), CELL_TEXT(names[DEVICE]),
					    CELL_NUMBER(quantity, series_mean(track->first)),
					    CELL_NUMBER(quantity, series_peak(track->first)),
					    CELL_TEXT(names[UNIT]) },
					  .minor = section->count >= SENSORS_BRIEF });
		if (section->count <= DRAWN_MOST)
			report_timeline(
				report,
				(struct timeline){ "Clocks and sensors",
						   several && *names[DEVICE]
							   ? report_text(report, "%s %s",
									 names[DEVICE], names[NAME])
							   : names[NAME],
						   quantity, track->first, true });
	}
}
