#include "analyze/sources/gpu/model/levels.h"

#define RESIDENT (FDINFO_RESIDENT - FDINFO_TOTAL)

static void region_clear(struct memory_region *region)
{
	for (size_t i = 0; i < COUNT_OF(region->values); i++)
		region->values[i] = UNKNOWN;
}

struct memory_region *gpu_levels_add_region(struct gpu_levels *levels, struct span name)
{
	struct memory_region *region = named_add(&levels->regions, name, sizeof(*region));

	region_clear(region);
	memcpy(region->open_values, region->values, sizeof(region->open_values));
	region->open_since_ns = UNKNOWN;
	return region;
}

struct other_key *gpu_levels_add_key(struct gpu_levels *levels, struct span name)
{
	return named_add(&levels->keys, name, sizeof(struct other_key));
}

void gpu_levels_set_key(struct other_key *key, const struct fdinfo_field *field)
{
	buffer_clear(&key->line);
	buffer_add(&key->line, key->name, strlen(key->name));
	buffer_add(&key->line, ":", 1);
	buffer_add(&key->line, field->text.data, field->text.size);
}

bool gpu_levels_show_job(const struct gpu_levels *levels)
{
	const struct memory_region *region;

	named_each(region, &levels->regions)
		if (region->values[FDINFO_ACTIVE - FDINFO_TOTAL] >
		    MAX(region->values[FDINFO_SHARED - FDINFO_TOTAL], 0))
			return true;
	return false;
}

void gpu_levels_clear(struct gpu_levels *levels)
{
	struct memory_region *region;
	struct other_key *key;

	named_each(region, &levels->regions)
		region_clear(region);
	named_each(key, &levels->keys)
		buffer_clear(&key->line);
	levels->changed = true;
}

static void region_store(struct gpu *gpu, int64_t client, const struct memory_region *region,
			 int64_t end_ns, bool is_last)
{
	const int64_t *values = region->open_values;

	if (region->open_since_ns != UNKNOWN)
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_memory (recording, t_ns, dt_ns, client, region,"
			" total_bytes, resident_bytes, shared_bytes, active_bytes, purgeable_bytes,"
			" is_last) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			INT(gpu->import->recording), INT(region->open_since_ns),
			INT(end_ns - region->open_since_ns), INT(client), TEXT(region->name),
			INT(values[0]), INT(values[1]), INT(values[2]), INT(values[3]),
			INT(values[4]), INT(is_last));
}

static void key_store(struct gpu *gpu, int64_t client, const struct other_key *key, int64_t end_ns)
{
	struct fdinfo_field field;

	if (fdinfo_parse_line(buffer_span(&key->open_line), &field))
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_keys (recording, t_ns, dt_ns, client, key, value, unit)"
			" VALUES (?, ?, ?, ?, ?, ?, ?)",
			INT(gpu->import->recording), INT(key->open_since_ns),
			INT(end_ns - key->open_since_ns), INT(client), SPAN(field.key),
			field.valid ? INT(field.value) : SPAN(field.text),
			field.valid && field.unit.size ? SPAN(field.unit) : TEXT(NULL));
}

static void region_store_change(struct gpu *gpu, int64_t client, struct memory_region *region)
{
	int64_t values[REGION_STATISTICS];

	memcpy(values, region->values, sizeof(values));
	if (values[RESIDENT] == UNKNOWN)
		values[RESIDENT] = region->values[FDINFO_OLD_RESIDENT - FDINFO_TOTAL];
	if (!memcmp(values, region->open_values, sizeof(values)))
		return;
	if (gpu->now_ns > region->open_since_ns)
		region_store(gpu, client, region, gpu->now_ns, false);
	memcpy(region->open_values, values, sizeof(values));
	region->open_since_ns = UNKNOWN;
	for (int i = 0; i < REGION_STATISTICS; i++)
		if (values[i] != UNKNOWN)
			region->open_since_ns = gpu->now_ns;
}

void gpu_levels_store_changes(struct gpu *gpu, struct gpu_levels *levels, int64_t client)
{
	struct memory_region *region;
	struct other_key *key;

	named_each(region, &levels->regions)
		region_store_change(gpu, client, region);
	named_each(key, &levels->keys) {
		if (span_equal(buffer_span(&key->line), buffer_span(&key->open_line)))
			continue;
		if (gpu->now_ns > key->open_since_ns)
			key_store(gpu, client, key, gpu->now_ns);
		buffer_set(&key->open_line, buffer_span(&key->line));
		key->open_since_ns = gpu->now_ns;
	}
	levels->changed = false;
}

void gpu_levels_break(struct gpu *gpu, struct gpu_levels *levels, int64_t client, int64_t end_ns)
{
	struct memory_region *region;
	struct other_key *key;

	named_each(region, &levels->regions) {
		region_store(gpu, client, region, end_ns, true);
		if (region->open_since_ns != UNKNOWN)
			region->open_since_ns = gpu->now_ns;
	}
	named_each(key, &levels->keys) {
		key_store(gpu, client, key, end_ns);
		key->open_since_ns = gpu->now_ns;
	}
}

static void key_release(void *item)
{
	struct other_key *key = item;

	buffer_free(&key->line);
	buffer_free(&key->open_line);
}

void gpu_levels_free(struct gpu_levels *levels)
{
	named_free(&levels->regions, NULL);
	named_free(&levels->keys, key_release);
}
