/*
 * The files model stores the content of each file given to -f in the view `sensors`, unscaled and
 * without a unit. Each figure that decode.c finds in a file gets rows too, named PATH#FIGURE.
 */
#include "analyze/replay/sensors.h"
#include "analyze/sources/files/decode.h"

#include <stdlib.h>

struct files_import {
	struct sensors sensors;
	int64_t seen_ns;    /* the time of the previous frame */
	struct map decoded; /* of struct decoded_file, by path */
	struct buffer name;
};

/* A file in which figures were found, and those that it has now. */
struct decoded_file {
	struct file_figures figures;
	char path[];
};

static const char *figure_name(struct files_import *files, const char *path, const char *figure)
{
	buffer_clear(&files->name);
	buffer_printf(&files->name, "%s#%s", path, figure);
	return buffer_text(&files->name);
}

static bool has_figure(const struct file_figures *figures, const char *name)
{
	for (size_t i = 0; i < figures->count; i++)
		if (!strcmp(figures->items[i].name, name))
			return true;
	return false;
}

static void read_figures(struct files_import *files, struct import *import,
			 const struct record *record, int64_t now_ns)
{
	struct file_figures figures =
		file_decode(record->name, record->kind == RECORD_FILE ? record->data : span_of(""));
	struct span path = span_of(record->name);
	struct decoded_file *file = map_get(&files->decoded, path);

	if (!file && !figures.count)
		return;
	if (!file) {
		file = allocate(sizeof(*file) + path.size + 1);
		memcpy(file->path, path.data, path.size);
		map_put(&files->decoded, span_of(file->path), file);
	}
	for (size_t i = 0; i < file->figures.count; i++)
		if (!has_figure(&figures, file->figures.items[i].name))
			sensors_drop(&files->sensors, import,
				     figure_name(files, file->path, file->figures.items[i].name),
				     now_ns);
	for (size_t i = 0; i < figures.count; i++) {
		const struct file_figure *figure = &figures.items[i];
		struct sensor_label label = { NULL, figure_name(files, file->path, figure->name),
					      figure->unit, span_of(figure->name) };

		sensors_set(&files->sensors, import, label.name, &label, now_ns,
			    REAL(figure->value));
	}
	file->figures = figures;
}

static int files_step(void *state, struct import *import, const struct step *step)
{
	struct files_import *files = state;

	/* This is the first sample, or the first after a gap. No row may reach across the gap. */
	if (!step->dt_ns && !step->between)
		sensors_break(&files->sensors, import, files->seen_ns, step->now_ns);
	files->seen_ns = step->now_ns;

	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;
		struct sensor_label label = { .name = record->name };

		if (record->kind == RECORD_FILE)
			sensors_set(&files->sensors, import, record->name, &label, step->now_ns,
				    sensor_parse(record->data));
		else if (record->kind == RECORD_ERROR)
			sensors_fail(&files->sensors, import, record->name, step->now_ns,
				     (int)words_get(record->data, 0));
		else
			sensors_drop(&files->sensors, import, record->name, step->now_ns);
		read_figures(files, import, record, step->now_ns);
	}
	return 0;
}

static int files_finish(void *state, struct import *import)
{
	struct files_import *files = state;

	sensors_break(&files->sensors, import, files->seen_ns, files->seen_ns);
	return 0;
}

static void files_free(void *state)
{
	struct files_import *files = state;

	sensors_free(&files->sensors);
	map_free(&files->decoded, free);
	buffer_free(&files->name);
}

const struct model files_model = {
	.lookback_ns = SHORT_LOOKBACK_NS,
	.size = sizeof(struct files_import),
	.step = files_step,
	.finish = files_finish,
	.free = files_free,
};
