/*
 * The files model stores the content of each file given to -f in the view `sensors`. Nothing is
 * known about what the files mean, so their values are not scaled and have no unit.
 */
#include "analyze/replay/sensors.h"

struct files_import {
	struct sensors sensors;
	int64_t seen_ns; /* the time of the previous frame */
};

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
}

const struct model files_model = {
	.size = sizeof(struct files_import),
	.step = files_step,
	.finish = files_finish,
	.free = files_free,
};
