#include "analyze/sources/files/report.h"

#include "analyze/report/humanize.h"

#define SENSORS_BRIEF 3
#define DRAWN_MOST 10

enum {
	DEVICE,
	NAME,
	UNIT
};

static const struct track_query sensor_query = {
	"SELECT t_ns, dt_ns, value * iif(unit = '%', 0.01, 1) AS value,"
	" device, name, iif(unit = '%', 'share', unit) FROM sensors WHERE" OVER_WINDOW
	"AND typeof(value) IN ('integer', 'real') AND (name <> 'profiling' OR device IS NULL)",
	.levels = true,
};

static const struct column columns[] = {
	{ "name", "Sensor" }, { "device", "Device" },
	{ "mean", "Mean" },   { "peak", "Peak" },
	{ "unit" },	      { 0 },
};

/* A GPU's clock is drawn by the GPU's own module. */
static bool is_clock(const struct track *track)
{
	return *track->names[DEVICE] && !strcmp(track->names[NAME], "frequency");
}

void files_gather_sensors(struct gathering *g)
{
	struct report *report = g->report;
	struct tracks tracks = tracks_read(report, g->db, &sensor_query);
	struct section *section = NULL;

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
					  .minor = section->rows.count >= SENSORS_BRIEF });
		if (section->rows.count <= DRAWN_MOST)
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
