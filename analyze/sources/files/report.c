#include "analyze/sources/files/report.h"

#include "analyze/report/humanize.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

/* A terminal shows at least the first few sensors, and at most this many. */
#define BRIEF_LEAST 3
#define BRIEF_MOST 8
#define DRAWN_MOST 10

enum {
	DEVICE,
	NAME,
	UNIT,
	LABEL
};

#define SENSOR_ROWS                                                                           \
	"SELECT t_ns, dt_ns, value * iif(unit = '%', 0.01, 1) AS value,"                      \
	" device, name, iif(unit = '%', 'share', unit), label FROM sensors WHERE" OVER_WINDOW \
	"AND typeof(value) IN ('integer', 'real') AND (name <> 'profiling' OR device IS NULL)"

/* -f can match thousands of files, and only a few are drawn. */
static const struct track_query sensor_query = { SENSOR_ROWS, .levels = true,
						 .detailed_most = 256 };

static const struct column columns[] = {
	{ NULL, "Sensor" },	{ "name" },	    { "label" },
	{ "device", "Device" }, { "mean", "Mean" }, { "peak", "Peak" },
	{ "limit", "Limit" },	{ "unit" },	    { 0 },
};

/* The kinds of a device's sensors, those that matter most first. */
struct sensor_class {
	const char *glob;
	const char *noun; /* it follows the sensor's label; without a label the name is shown */
	/* The sensor's limit is named as it is, with this in place of the first '_' and the rest.
	 */
	const char *limit_ending;
	bool leads; /* a terminal shows each device's highest sensor of this kind */
};

static const struct sensor_class classes[] = {
	{ "temperature+([0-9])", "temperature", "_crit", true },
	{ "power+([0-9])?(_average)", "power", "_cap", true },
	{ "@(vram|memory)_used", NULL, "_total", true },
	{ "fan+([0-9])", "fan", "_max" },
	{ "gtt_used", NULL, "_total" },
	{ "*_percent" },
	{ "@(memory|gt1)_frequency", "clock" },
	{ "voltage+([0-9])", "voltage" },
	{ "!(*_@(crit|cap|max|total|floor)|*max_frequency)" },
	{ "*" }, /* the limits */
};

struct listed_sensor {
	const struct track *track;
	const struct sensor_class *class; /* NULL for a file given to -f */
	double peak;
	bool leads;
	size_t place; /* in the order of names */
};

static const struct sensor_class *class_of(const struct track *track)
{
	const struct sensor_class *class = classes;

	if (!*track->names[DEVICE])
		return NULL;
	while (class < classes + COUNT_OF(classes) - 1 &&
	       fnmatch(class->glob, track->names[NAME], FNM_EXTMATCH))
		class ++;
	return class;
}

static bool leads_its_class(const struct listed_sensor *all, size_t count,
			    const struct listed_sensor *sensor)
{
	if (!sensor->class || !sensor->class->leads)
		return false;
	for (const struct listed_sensor *other = all; other < all + count; other++)
		if (other->class == sensor->class &&
		    tracks_share(other->track, sensor->track, NAME) &&
		    (other->peak > sensor->peak || (other->peak == sensor->peak && other < sensor)))
			return false;
	return true;
}

/* The files that the user asked for come first, then the leading sensors, and then the others. */
static int compare_sensors(const void *left, const void *right)
{
	const struct listed_sensor *a = left, *b = right;

	if (!a->class != !b->class)
		return a->class ? 1 : -1;
	if (a->leads != b->leads)
		return a->leads ? -1 : 1;
	if (a->class != b->class)
		return a->class < b->class ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

static double limit_of(const struct tracks *tracks, const struct listed_sensor *sensor)
{
	const char *name = sensor->track->names[NAME];
	size_t stem = strcspn(name, "_");

	for (size_t i = 0; sensor->class && sensor->class->limit_ending && i < tracks->count; i++) {
		const struct track *other = tracks->items[i];

		if (tracks_share(other, sensor->track, NAME) &&
		    !strncmp(other->names[NAME], name, stem) &&
		    !strcmp(other->names[NAME] + stem, sensor->class->limit_ending))
			return series_mean(other->first);
	}
	return NAN;
}

static enum quantity quantity_of(const char *unit)
{
	return strcmp(unit, "rpm") ? humanize_quantity(unit) : AS_COUNT;
}

static const char *title_of(struct report *report, const struct listed_sensor *sensor)
{
	const char *const *names = sensor->track->names;
	const char *title = names[NAME];

	if (*names[LABEL] && sensor->class && sensor->class->noun)
		title = report_text(report, "%s %s", names[LABEL], sensor->class->noun);
	/* The report cannot print every unit as a part of the figure. */
	if (*names[UNIT] && !*humanize_unit(quantity_of(names[UNIT])))
		title = report_text(report, "%s (%s)", title, names[UNIT]);
	return title;
}

static struct series *timeline_of(struct gathering *g, const struct track *track)
{
	struct track_query alone = {
		SENSOR_ROWS " AND coalesce(device, '') = ?4 AND name = ?5", .levels = true,
		.subject = { TEXT(track->names[DEVICE]), TEXT(track->names[NAME]) }
	};
	struct tracks found =
		track->is_one_point ? tracks_read(g->report, g->db, &alone) : (struct tracks){ 0 };

	for (size_t i = 0; i < found.count; i++)
		if (tracks_share(found.items[i], track, LABEL + 1))
			return found.items[i]->first;
	return track->first;
}

static void add_sensor(struct gathering *g, struct section *section, const struct tracks *tracks,
		       const struct listed_sensor *sensor)
{
	struct report *report = g->report;
	const struct track *track = sensor->track;
	const char *const *names = track->names;
	bool several = !tracks_share(tracks->items[0], tracks->items[tracks->count - 1], NAME);
	enum quantity quantity = quantity_of(names[UNIT]);
	const char *title = title_of(report, sensor);
	double limit = limit_of(tracks, sensor);
	size_t index = section->rows.count;

	section_add(section,
		    (struct row){ { CELL_TEXT(title), CELL_TEXT(names[NAME]),
				    *names[LABEL] ? CELL_TEXT(names[LABEL]) : CELL_BLANK,
				    CELL_TEXT(names[DEVICE]),
				    CELL_NUMBER(quantity, series_mean(track->first)),
				    CELL_NUMBER(quantity, sensor->peak),
				    isnan(limit) ? CELL_BLANK : CELL_NUMBER(quantity, limit),
				    CELL_TEXT(names[UNIT]) },
				  .minor = index >= (sensor->leads ? BRIEF_MOST : BRIEF_LEAST) });
	if (several && *names[DEVICE])
		title = report_text(report, "%s %s", names[DEVICE], title);
	/* The last class holds the limits, whose timelines would be flat. */
	if (index < DRAWN_MOST && sensor->class != &classes[COUNT_OF(classes) - 1])
		report_timeline(report, (struct timeline){ "Clocks and sensors", title, quantity,
							   timeline_of(g, track), true,
							   .device = *names[DEVICE] ? names[DEVICE]
										    : NULL });
}

/* A GPU's clock is drawn by the GPU's own module. */
static bool is_clock(const struct track *track)
{
	return *track->names[DEVICE] && !strcmp(track->names[NAME], "frequency");
}

static void list_sensors(struct gathering *g)
{
	struct tracks tracks = tracks_read(g->report, g->db, &sensor_query);
	struct listed_sensor *all =
		arena_alloc(&g->report->arena, (tracks.count + 1) * sizeof(*all));
	struct section *section;
	size_t count = 0;

	for (size_t i = 0; i < tracks.count; i++)
		if (!is_clock(tracks.items[i]))
			all[count++] =
				(struct listed_sensor){ tracks.items[i], class_of(tracks.items[i]),
							series_peak(tracks.items[i]->first),
							.place = i };
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		all[i].leads = leads_its_class(all, count, &all[i]);
	qsort(all, count, sizeof(*all), compare_sensors);
	section = report_section(g->report, "sensors", "Sensors", columns);
	for (size_t i = 0; i < count; i++)
		add_sensor(g, section, &tracks, &all[i]);
}

void files_gather_sensors(struct gathering *g)
{
	if (g->purpose != GATHER_FINDINGS)
		list_sensors(g);
}
