#include "analyze/sources/gpu/model/levels.h"

#define RESIDENT (FDINFO_RESIDENT - FDINFO_TOTAL)

static void region_clear(struct region *region)
{
	for (size_t i = 0; i < COUNT_OF(region->values); i++)
		region->values[i] = UNKNOWN;
}

struct region *region_new(struct gpu *gpu, struct client *client, struct span name)
{
	struct region *region = named_add(&client->regions, name, sizeof(*region));

	if (!gpu_check(gpu, region))
		return NULL;
	region_clear(region);
	memcpy(region->shown, region->values, sizeof(region->shown));
	region->since_ns = UNKNOWN;
	return region;
}

struct key *key_new(struct gpu *gpu, struct client *client, struct span name)
{
	struct key *key = named_add(&client->keys, name, sizeof(*key));

	gpu_check(gpu, key);
	return key;
}

void key_set(struct gpu *gpu, struct key *key, const struct fdinfo_field *field)
{
	buffer_clear(&key->line);
	buffer_add(&key->line, key->name, strlen(key->name));
	buffer_add(&key->line, ":", 1);
	buffer_add(&key->line, field->text.data, field->text.size);
	gpu_check(gpu, !key->line.failed);
}

void levels_clear(struct client *client)
{
	struct region *region;
	struct key *key;

	named_each(region, &client->regions)
		region_clear(region);
	named_each(key, &client->keys)
		buffer_clear(&key->line);
	client->levels_changed = true;
}

static void region_store(struct gpu *gpu, const struct client *client, const struct region *region,
			 int64_t end_ns, bool is_last)
{
	const int64_t *shown = region->shown;

	if (region->since_ns != UNKNOWN)
		db_run(gpu->import->db,
		       "INSERT INTO stored_gpu_memory VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       INT(gpu->import->recording), INT(region->since_ns),
		       INT(end_ns - region->since_ns), INT(client->id), TEXT(region->name),
		       INT(shown[0]), INT(shown[1]), INT(shown[2]), INT(shown[3]), INT(shown[4]),
		       INT(is_last));
}

static void key_store(struct gpu *gpu, const struct client *client, const struct key *key,
		      int64_t end_ns)
{
	struct fdinfo_field field;

	if (fdinfo_parse_line(buffer_span(&key->shown), &field))
		db_run(gpu->import->db, "INSERT INTO stored_gpu_keys VALUES (?, ?, ?, ?, ?, ?, ?)",
		       INT(gpu->import->recording), INT(key->since_ns), INT(end_ns - key->since_ns),
		       INT(client->id), SPAN(field.key),
		       field.valid ? INT(field.value) : SPAN(field.text),
		       field.valid && field.unit.size ? SPAN(field.unit) : TEXT(NULL));
}

static void region_commit(struct gpu *gpu, const struct client *client, struct region *region)
{
	int64_t values[REGION_STATISTICS];

	memcpy(values, region->values, sizeof(values));
	if (values[RESIDENT] == UNKNOWN)
		values[RESIDENT] = region->values[FDINFO_OLD_RESIDENT - FDINFO_TOTAL];
	if (!memcmp(values, region->shown, sizeof(values)))
		return;
	if (gpu->now_ns > region->since_ns)
		region_store(gpu, client, region, gpu->now_ns, false);
	memcpy(region->shown, values, sizeof(values));
	region->since_ns = UNKNOWN;
	for (int i = 0; i < REGION_STATISTICS; i++)
		if (values[i] != UNKNOWN)
			region->since_ns = gpu->now_ns;
}

void levels_commit(struct gpu *gpu, struct client *client)
{
	struct region *region;
	struct key *key;

	named_each(region, &client->regions)
		region_commit(gpu, client, region);
	named_each(key, &client->keys) {
		if (span_equal(buffer_span(&key->line), buffer_span(&key->shown)))
			continue;
		if (gpu->now_ns > key->since_ns)
			key_store(gpu, client, key, gpu->now_ns);
		gpu_check(gpu, buffer_set(&key->shown, buffer_span(&key->line)) == 0);
		key->since_ns = gpu->now_ns;
	}
	client->levels_changed = false;
}

void levels_break(struct gpu *gpu, struct client *client, int64_t end_ns)
{
	struct region *region;
	struct key *key;

	named_each(region, &client->regions) {
		region_store(gpu, client, region, end_ns, true);
		if (region->since_ns != UNKNOWN)
			region->since_ns = gpu->now_ns;
	}
	named_each(key, &client->keys) {
		key_store(gpu, client, key, end_ns);
		key->since_ns = gpu->now_ns;
	}
}

static void key_release(void *item)
{
	struct key *key = item;

	buffer_free(&key->line);
	buffer_free(&key->shown);
}

void levels_free(struct client *client)
{
	named_free(&client->regions, NULL);
	named_free(&client->keys, key_release);
}
