#include "analyze/sources/gpu/model/client_fdinfo.h"

/* The most engines, regions or other keys that one client may have. Real ones have about ten. */
#define MAX_NAMES 1024

static bool is_of_engine(const struct fdinfo_field *field)
{
	return field->valid && field->kind < FDINFO_ENGINE_KINDS;
}

static bool is_of_region(const struct fdinfo_field *field)
{
	return field->valid && field->kind >= FDINFO_TOTAL && field->kind <= FDINFO_OLD_RESIDENT;
}

static bool has_room(struct gpu_client *client, const struct named_list *list)
{
	client->has_malformed_keys |= named_count(list) == MAX_NAMES;
	return named_count(list) < MAX_NAMES;
}

/*
 * Finds or creates the place that keeps the field's value: an int64_t of an engine or a region, or
 * a struct other_key. NULL if the field is not kept, or if the text has had the same key already.
 */
static void *find_target(struct gpu *gpu, struct gpu_client *client,
			 const struct fdinfo_field *field)
{
	struct gpu_levels *levels = &client->levels;
	struct account *account = &client->account;
	int64_t *value = NULL;

	if (is_of_engine(field)) {
		struct engine_counters *counters = named_find(&account->engines, field->name);

		if (!counters && has_room(client, &account->engines))
			counters = engine_counters_new(gpu, account, field->name);
		if (counters)
			value = &counters->values[field->kind];
	} else if (is_of_region(field)) {
		struct memory_region *region = named_find(&levels->regions, field->name);

		if (!region && has_room(client, &levels->regions))
			region = gpu_levels_add_region(levels, field->name);
		if (region)
			value = &region->values[field->kind - FDINFO_TOTAL];
	} else if (field->kind <= FDINFO_OLD_RESIDENT || field->kind == FDINFO_OTHER) {
		struct other_key *key = named_find(&levels->keys, field->key);

		/* An engine's or a region's key comes here if its value was not understood. */
		client->has_malformed_keys |= field->kind != FDINFO_OTHER;
		if (!key && has_room(client, &levels->keys))
			key = gpu_levels_add_key(levels, field->key);
		return key && !key->line.size ? key : NULL;
	}
	return value && *value == UNKNOWN ? value : NULL;
}

static void set_target(struct gpu_client *client, const struct fdinfo_change *change)
{
	const struct fdinfo_field *field = &change->field;

	if (is_of_engine(field) || is_of_region(field))
		*(int64_t *)change->line->target = field->value;
	else
		gpu_levels_set_key(change->line->target, field);
	client->levels.changed |= !is_of_engine(field);
}

bool client_fdinfo_patch(struct gpu *gpu, struct gpu_client *client, const struct record *record)
{
	if (!fdinfo_cache_patch(&client->cache, record->data))
		return false;
	for (size_t i = 0; i < client->cache.changes.count; i++)
		set_target(client, &client->cache.changes.items[i]);
	accounting_read(gpu, &client->account, record->time_ns);
	return true;
}

static void load_fields(struct gpu *gpu, struct gpu_client *client, struct span text)
{
	gpu_levels_clear(&client->levels);
	accounting_clear_values(&client->account);
	fdinfo_cache_load(&client->cache, text);
	for (size_t i = 0; i < client->cache.changes.count; i++) {
		const struct fdinfo_change *change = &client->cache.changes.items[i];

		change->line->target = find_target(gpu, client, &change->field);
		if (change->line->target)
			set_target(client, change);
		/* On old amdgpu a new pasid means a new client, so it must fail a patch. */
		if (span_is(change->field.key, "pasid"))
			change->line->target = NULL;
	}
}

bool client_fdinfo_load(struct gpu *gpu, struct gpu_client *client, const struct record *record,
			const struct fdinfo_summary *summary)
{
	struct account *account = &client->account;
	size_t known_engines = named_count(&account->engines);
	bool is_complete = summary->has_engines || summary->has_memory;
	bool new_engines_were_idle;

	accounting_set_driver(account, summary->driver);
	/* Only a complete text before this one shows that an engine was unused until then. */
	new_engines_were_idle =
		account->quirks->omits_unused_engines && client->last_text_was_complete;
	gpu_update_text(&client->name, summary->name);
	client->was_read = true;
	client->has_drm_keys |= summary->has_drm_keys;
	client->has_memory |= summary->has_memory;
	client->is_old_amdgpu |= summary->old_amdgpu;
	client->last_text_was_complete = is_complete;
	if (account->quirks->may_print_only_header && summary->driver.size && !is_complete)
		return false;

	load_fields(gpu, client, record->data);
	for (size_t i = known_engines; i < named_count(&account->engines); i++)
		engine_counters_fill_past(gpu, account->engines.in_order.items[i],
					  new_engines_were_idle);
	accounting_read(gpu, account, record->time_ns);
	return true;
}
