/* The mali model. It passes each record to the GPU that it belongs to; device.h does the rest. */
#include "analyze/sources/mali/device.h"
#include "analyze/sources/mali/totals.h"

#define MAX_DEVICES 64

struct mali_import {
	struct mali_tables tables;
	struct mali_device *devices[MAX_DEVICES];
	size_t count;
};

static int mali_start(void *state, struct import *import)
{
	struct mali_import *mali = state;

	mali_tables_open(&mali->tables, import);
	return 0;
}

static void pass_to_device(struct mali_import *mali, struct import *import, const struct step *step,
			   const struct record *record)
{
	struct span rest = span_of(record->name), name;
	struct mali_device *device;
	size_t i = 0;

	/*
	 * A GPU's records are named DEVICE/KIND. Names that start with '/' are its devfreq files,
	 * which the device looks up in the snapshot.
	 */
	if (record->kind == RECORD_GONE || !span_cut(&rest, '/', &name) || !name.size)
		return;
	while (i < mali->count && !span_is(name, mali->devices[i]->name))
		i++;
	if (i == MAX_DEVICES) {
		import_problem(import, SOURCE_MALI, "limit", step->t_ns, step->dt_ns,
			       "Only the first %d Mali GPUs of a recording are read", MAX_DEVICES);
		return;
	}
	if (i == mali->count)
		mali->devices[mali->count++] = mali_device_new(&mali->tables, name);

	device = mali->devices[i];
	if (record->kind == RECORD_DUMP && !strcmp(record->name + name.size, MALI_DUMP)) {
		device->dump = record->data;
		device->dumps++;
	}
	if (record->kind == RECORD_COUNTS && !strcmp(record->name + name.size, MALI_SPAN))
		device->new_span = true;
}

static int mali_step(void *state, struct import *import, const struct step *step)
{
	struct mali_import *mali = state;
	int r = 0;

	for (size_t i = 0; i < step->count; i++)
		pass_to_device(mali, import, step, &step->readings[i].record);
	for (size_t i = 0; i < mali->count && r == 0; i++)
		r = mali_device_step(mali->devices[i], import, step);
	return r;
}

static int mali_finish(void *state, struct import *import)
{
	struct mali_import *mali = state;

	mali_tables_flush(&mali->tables);
	for (size_t i = 0; i < mali->count; i++)
		mali_store_finish(mali->devices[i]->store);
	if (mali->count > 1)
		import_set_flag(import, MALI_SEVERAL);
	return 0;
}

static void mali_free(void *state)
{
	struct mali_import *mali = state;

	for (size_t i = 0; i < mali->count; i++)
		mali_device_free(mali->devices[i]);
	mali_tables_free(&mali->tables);
}

const struct model mali_model = {
	.holds_amounts = record_holds_counts,
	.lookback_ns = SHORT_LOOKBACK_NS,
	.size = sizeof(struct mali_import),
	.start = mali_start,
	.step = mali_step,
	.finish = mali_finish,
	.free = mali_free,
};
