#include "analyze/sources/gpu/model/reading.h"

#include "analyze/sources/gpu/model/levels.h"

/* A client's engines, regions and other keys are each limited to this many; real ones have ten. */
#define MAX_NAMES 1024

static bool is_of_engine(const struct fdinfo_field *field)
{
	return field->valid && field->kind < FDINFO_ENGINE_KINDS;
}

static bool is_of_region(const struct fdinfo_field *field)
{
	return field->valid && field->kind >= FDINFO_TOTAL && field->kind <= FDINFO_OLD_RESIDENT;
}

static bool has_room(struct client *client, const struct named_list *list)
{
	client->is_malformed |= list->count == MAX_NAMES;
	return list->count < MAX_NAMES;
}

/* Where the field's value goes: a number or a struct key. NULL for a repeated key, or none. */
static void *find_target(struct gpu *gpu, struct client *client, const struct fdinfo_field *field)
{
	int64_t *value = NULL;
	struct key *key;

	if (is_of_engine(field)) {
		struct series *series = named_find(&client->series, field->name);

		if (!series && has_room(client, &client->series))
			series = gpu_series_new(gpu, client, field->name);
		if (series)
			value = &series->values[field->kind];
	} else if (is_of_region(field)) {
		struct region *region = named_find(&client->regions, field->name);

		if (!region && has_room(client, &client->regions))
			region = region_new(gpu, client, field->name);
		if (region)
			value = &region->values[field->kind - FDINFO_TOTAL];
	} else if (field->kind <= FDINFO_OLD_RESIDENT || field->kind == FDINFO_OTHER) {
		client->is_malformed |= field->kind != FDINFO_OTHER;
		key = named_find(&client->keys, field->key);
		if (!key && has_room(client, &client->keys))
			key = key_new(gpu, client, field->key);
		return key && !key->line.size ? key : NULL;
	}
	return value && *value == UNKNOWN ? value : NULL;
}

static void set_target(struct gpu *gpu, struct client *client, const struct sheet_change *change)
{
	const struct fdinfo_field *field = &change->field;

	if (is_of_engine(field) || is_of_region(field))
		*(int64_t *)change->line->user = field->value;
	else
		key_set(gpu, change->line->user, field);
	client->levels_changed |= !is_of_engine(field);
}

static void learn_tick_rate(const struct gpu *gpu, struct client *client, int64_t ticks)
{
	struct tick_reading now = { ticks, client->read_ns };
	struct device *device = client->device;

	if (ticks == client->ticks.ticks && now.time_ns == client->ticks.time_ns)
		return;
	if (client->ticks.ticks != UNKNOWN && !device->suspended &&
	    device->status_ns <= client->ticks.time_ns)
		ticks_learn(&device->tick_rate, client->ticks, now, gpu->import->interval_ns / 100);
	client->ticks = now;
}

/* The values of all series are those of a new reading. */
static void count(struct gpu *gpu, struct client *client, int64_t time_ns)
{
	/* A new client is read through each holder in turn. Of carried readings the newest counts.
	 */
	bool opens = !client->has_counted || client->opened_ns == gpu->now_ns;
	bool again = client->has_counted && !gpu->step->carried;
	int64_t ticks = UNKNOWN;
	struct series *series;

	reading_repeat(gpu, client, time_ns);
	if (opens) {
		client->has_counted = true;
		client->opened_ns = gpu->now_ns;
		client->settled_read_ns = time_ns;
		client->ticks.ticks = UNKNOWN;
	}
	named_each(series, &client->series) {
		if (opens)
			gpu_series_open(series, again);
		else
			client->work += gpu_series_read(series, time_ns);
		if (ticks == UNKNOWN)
			ticks = series->values[FDINFO_TOTAL_CYCLES];
	}
	if (ticks != UNKNOWN)
		learn_tick_rate(gpu, client, ticks);
}

bool reading_patch(struct gpu *gpu, struct client *client, const struct record *record)
{
	if (!sheet_patch(&client->sheet, record->data))
		return false;
	for (size_t i = 0; i < client->sheet.change_count; i++)
		set_target(gpu, client, &client->sheet.changes[i]);
	count(gpu, client, record->time_ns);
	return true;
}

static void load_fields(struct gpu *gpu, struct client *client, struct span text)
{
	struct series *series;

	client->steady_block_ns = UNKNOWN;
	levels_clear(client);
	named_each(series, &client->series)
		gpu_series_clear(series);
	gpu_check(gpu, sheet_load(&client->sheet, text) == 0);
	for (size_t i = 0; i < client->sheet.change_count; i++) {
		const struct sheet_change *change = &client->sheet.changes[i];

		change->line->user = find_target(gpu, client, &change->field);
		if (change->line->user)
			set_target(gpu, client, change);
		/* On old amdgpu another pasid is another client, which takes a full look. */
		if (span_is(change->field.key, "pasid"))
			change->line->user = NULL;
	}
}

bool reading_load(struct gpu *gpu, struct client *client, const struct record *record,
		  const struct fdinfo_summary *summary)
{
	bool was_complete = client->was_complete, is_amdgpu;
	size_t known_series = client->series.count;

	client_set_text(gpu, &client->driver, summary->driver);
	client_set_text(gpu, &client->name, summary->name);
	client->has_text = true;
	client->has_drm_keys |= summary->has_drm_keys;
	client->has_memory |= summary->has_memory;
	client->old_amdgpu |= summary->old_amdgpu;

	/* If a signal interrupts its wait for a lock, amdgpu prints only the header. */
	is_amdgpu = client_driver_is(client, "amdgpu");
	client->was_complete = summary->has_engines || summary->has_memory;
	if (is_amdgpu && summary->driver.size && !client->was_complete)
		return false;

	load_fields(gpu, client, record->data);
	/* amdgpu leaves out an engine for as long as its time is 0. */
	for (size_t i = known_series; i < client->series.count; i++)
		gpu_series_join(gpu, client->series.items[i], is_amdgpu && was_complete);
	count(gpu, client, record->time_ns);
	return true;
}
