/* The mali model: hands each GPU its records. */
#include "analyze/sources/mali/device.h"

#include <errno.h>

#define MAX_DEVICES 64

struct mali {
	struct mali_tables tables;
	struct mali_device *devices[MAX_DEVICES];
	size_t count;
};

static const char schema[] = {
#include "analyze/sources/mali/schema.sql.inc"
};

static int mali_start(void *state, struct import *import)
{
	struct mali *mali = state;

	return mali_tables_open(&mali->tables, import);
}

static int take_record(struct mali *mali, struct import *import, const struct step *step,
		       const struct record *record)
{
	struct span rest = span_of(record->name), name;
	struct mali_device *device;
	size_t i = 0;

	/* Paths, whose first part is empty, are looked up in the snapshot. */
	if (record->kind == RECORD_GONE || !span_cut(&rest, '/', &name) || !name.size)
		return 0;
	while (i < mali->count && !span_is(name, mali->devices[i]->name))
		i++;
	if (i == MAX_DEVICES) {
		import_problem(import, SOURCE_MALI, "limit", step->t_ns, step->dt_ns,
			       "Only the first %d Mali GPUs of a recording are read", MAX_DEVICES);
		return 0;
	}
	if (i == mali->count) {
		mali->devices[i] = mali_device_new(&mali->tables, name);
		if (!mali->devices[i])
			return -ENOMEM;
		mali->count++;
	}

	device = mali->devices[i];
	if (record->kind == RECORD_DUMP && !strcmp(record->name + name.size, MALI_DUMP)) {
		device->dump = record->data;
		device->dumps++;
	}
	if (record->kind == RECORD_COUNTS && !strcmp(record->name + name.size, MALI_SPAN))
		device->new_span = true;
	return 0;
}

static int mali_step(void *state, struct import *import, const struct step *step)
{
	struct mali *mali = state;
	int r = 0;

	for (size_t i = 0; i < step->count && r == 0; i++)
		r = take_record(mali, import, step, &step->readings[i].record);
	for (size_t i = 0; i < mali->count && r == 0; i++)
		r = mali_device_step(mali->devices[i], import, step);
	return r;
}

static int mali_finish(void *state, struct import *import UNUSED)
{
	struct mali *mali = state;

	mali_tables_flush(&mali->tables);
	for (size_t i = 0; i < mali->count; i++)
		mali_store_finish(mali->devices[i]->store, mali->count > 1);
	return 0;
}

static void mali_free(void *state)
{
	struct mali *mali = state;

	for (size_t i = 0; i < mali->count; i++)
		mali_device_free(mali->devices[i]);
	mali_tables_free(&mali->tables);
}

const struct model mali_model = {
	.source = SOURCE_MALI,
	.schema = schema,
	.size = sizeof(struct mali),
	.start = mali_start,
	.step = mali_step,
	.finish = mali_finish,
	.free = mali_free,
};
