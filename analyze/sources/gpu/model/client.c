#include "analyze/sources/gpu/model/client.h"

#include "analyze/replay/run.h"

#include <inttypes.h>
#include <stdio.h>

/*
 * A client can have no holder and then come back: its descriptor may be on its way through a
 * socket, or closed while a buffer is still mapped. If it comes back within this time, its counters
 * go on from where they were. If it comes back later, it only gets its old number in the database.
 */
#define ABSENCE_LIMIT_NS (30 * NS_PER_S)

static void client_free(struct gpu_client *client)
{
	accounting_free(&client->account);
	gpu_levels_free(&client->levels);
	fdinfo_cache_free(&client->cache);
	free(client->name);
	free(client);
}

static int64_t drm_client_id(const struct gpu_client *client)
{
	return client->key.identity == IDENTITY_ID ? client->key.number : UNKNOWN;
}

/* Makes the client findable by its key. If it was stored before, it gets its old number back. */
static void register_key(struct gpu *gpu, struct gpu_client *client)
{
	const struct gpu_device *device = client->account.device;
	int64_t id;

	map_put(&gpu->clients_by_key, MAP_KEY(client->key), client);
	/* Its number in the database would be wrong after a merge, so a text must not have that. */
	snprintf(client->account.label, sizeof(client->account.label), "without an id");
	if (drm_client_id(client) == UNKNOWN)
		return;
	snprintf(client->account.label, sizeof(client->account.label), "with client_id %" PRId64,
		 drm_client_id(client));
	id = db_int(gpu->import->db,
		    "SELECT client FROM stored_gpu_clients"
		    " WHERE recording = ? AND device = ? AND client_id = ? AND last_ns >= ?",
		    INT(gpu->import->recording), TEXT(device->name), INT(drm_client_id(client)),
		    INT(device->removed_ns));
	if (id != UNKNOWN)
		accounting_seen_before(gpu, &client->account, id);
}

static void unregister_key(struct gpu *gpu, struct gpu_client *client)
{
	if (map_get(&gpu->clients_by_key, MAP_KEY(client->key)) == client)
		map_remove(&gpu->clients_by_key, MAP_KEY(client->key));
}

static struct gpu_client *client_find(struct gpu *gpu, struct gpu_client_key key)
{
	struct gpu_client *client = map_get(&gpu->clients_by_key, MAP_KEY(key));

	/* A driver that was reloaded gives out the same ids again, to other clients. */
	if (client && !client->holder_count &&
	    client->account.last_ns < client->account.device->removed_ns) {
		unregister_key(gpu, client);
		return NULL;
	}
	return client;
}

struct gpu_client *gpu_client_get(struct gpu *gpu, struct gpu_device *device,
				  struct gpu_client_key key)
{
	struct gpu_client *client = client_find(gpu, key);

	if (client)
		return client;
	client = allocate(sizeof(*client));
	client->key = key;
	accounting_init(gpu, &client->account, device);
	*APPEND(gpu->clients) = client;
	register_key(gpu, client);
	return client;
}

struct gpu_client *gpu_client_identify(struct gpu *gpu, struct gpu_client *unread,
				       struct gpu_device *device, struct gpu_client_key key)
{
	struct gpu_client *client = client_find(gpu, key);

	assert(!unread->was_read);
	if (client)
		return client;
	unregister_key(gpu, unread);
	unread->key = key;
	unread->account.device = device;
	register_key(gpu, unread);
	return unread;
}

void gpu_client_add_holder(struct gpu_client *client, int64_t since_ns, int64_t process_start_ns)
{
	client->holder_count++;
	accounting_hold(&client->account, since_ns, process_start_ns);
}

void gpu_client_remove_holder(struct gpu_client *client, const void *holder, int64_t time_ns)
{
	assert(client->holder_count > 0);
	if (!--client->holder_count)
		accounting_release(&client->account, time_ns);
	if (client->cached_holder == holder)
		client->cached_holder = NULL;
}

/* Whether a client that has shown no engine may nevertheless have worked. */
static bool may_have_worked(const struct gpu_client *client)
{
	const struct driver_quirks *quirks = client->account.quirks;
	const struct gpu_device *device = client->account.device;

	if (quirks->omits_unused_engines && client->last_text_was_complete)
		return false;
	/* The recorder leaves such a client unread only while its device is suspended. */
	if (quirks->read_wakes_device && !client->was_read)
		return false;
	/* A device with only a card node is a display controller, which runs no jobs. */
	if (device->has_card_node && !device->has_other_node)
		return false;
	/* If other clients of the device show engines, one without keys was opened with O_PATH. */
	return client->has_drm_keys || !client->was_read || !named_count(&device->engines);
}

/* That source then has a client of its own for the process, and says what it could not measure. */
static bool is_measured_elsewhere(const struct gpu *gpu, const struct gpu_client *client)
{
	enum source_id source = client->account.quirks->measured_by;
	struct span status;

	return source && !run_source_error(gpu->import->run, source, &status);
}

/* Reports what was wrong with the client's fdinfo throughout its life. */
static void report_fdinfo_problems(struct gpu *gpu, const struct gpu_client *client)
{
	const struct account *account = &client->account;

	if (client->has_malformed_keys)
		gpu_problem_malformed_keys(gpu, account);
	if (named_count(&account->engines))
		return;
	if (client->is_old_amdgpu)
		gpu_problem_old_format(gpu, account);
	else if (account->quirks->read_can_crash)
		gpu_problem_never_read(gpu, account);
	else if (may_have_worked(client) && !is_measured_elsewhere(gpu, client))
		gpu_problem_no_engines(gpu, account, client->has_drm_keys);
}

/* The column gpu_clients.reports. */
static const char *what_it_reports(const struct gpu_client *client)
{
	if (named_count(&client->account.engines))
		return client->has_memory ? "engines and memory" : "engines";
	return client->has_memory ? "memory" : "nothing";
}

/* totals.c fills in the columns that are left out here: the client's user, and its sums. */
static void client_store(struct gpu *gpu, const struct gpu_client *client)
{
	const struct account *account = &client->account;
	const struct engine_counters *counters;
	struct db *db = gpu->import->db;

	db_run_later(
		db,
		"INSERT INTO stored_gpu_clients"
		" (client, recording, device, driver, client_id, name, first_ns, last_ns, reports)"
		" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT DO UPDATE SET last_ns = excluded.last_ns",
		INT(account->id), INT(gpu->import->recording), TEXT(account->device->name),
		TEXT(account->driver), INT(drm_client_id(client)), TEXT(client->name),
		INT(account->first_ns), INT(account->last_ns), TEXT(what_it_reports(client)));
	named_each(counters, &account->engines)
		db_run_later(db,
			     "INSERT OR IGNORE INTO stored_gpu_totals"
			     " (recording, client, engine_id, capacity, maxfreq_hz, coverage)"
			     " VALUES (?, ?, ?, ?, ?, 0)",
			     INT(gpu->import->recording), INT(account->id),
			     INT(counters->usage.engine->id), INT(counters->capacity),
			     INT(counters->values[FDINFO_MAXFREQ]));
}

/* Stores and frees a client that has no holder. */
static void client_retire(struct gpu *gpu, struct gpu_client *client)
{
	assert(!client->holder_count && client->account.presence != ACCOUNT_HELD);
	/* An unread client whose holders all turned out to hold another one leaves no trace. */
	if (client->was_held) {
		accounting_finish(gpu, &client->account);
		report_fdinfo_problems(gpu, client);
		client_store(gpu, client);
	}
	unregister_key(gpu, client);
	client_free(client);
}

/* Returns false if it has freed the client. */
static bool client_end_frame(struct gpu *gpu, struct gpu_client *client)
{
	struct account *account = &client->account;

	if (account->presence == ACCOUNT_ABSENT) {
		if (gpu->now_ns - account->left_ns <= ABSENCE_LIMIT_NS)
			return true;
		client_retire(gpu, client);
		return false;
	}
	if (client->levels.changed && account->read_frame_ns == gpu->now_ns)
		accounting_note_job(gpu, account, gpu_levels_show_job(&client->levels));
	if (account->presence == ACCOUNT_RELEASED)
		gpu_levels_clear(&client->levels);
	if (client->levels.changed)
		gpu_levels_store_changes(gpu, &client->levels, account->id);
	if (gpu->step->between)
		return true;

	accounting_end_sample(gpu, account);
	if (account->presence == ACCOUNT_ABSENT) {
		gpu_levels_free(&client->levels);
		fdinfo_cache_free(&client->cache);
	}
	return true;
}

void gpu_clients_end_frame(struct gpu *gpu)
{
	size_t kept = 0;

	for (size_t i = 0; i < gpu->clients.count; i++)
		if (client_end_frame(gpu, gpu->clients.items[i]))
			gpu->clients.items[kept++] = gpu->clients.items[i];
	gpu->clients.count = kept;
}

void gpu_clients_break(struct gpu *gpu, int64_t end_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < gpu->clients.count; i++) {
		struct gpu_client *client = gpu->clients.items[i];

		gpu_levels_break(gpu, &client->levels, client->account.id, end_ns);
		if (!client->holder_count) {
			client_retire(gpu, client);
			continue;
		}
		accounting_gap(gpu, &client->account);
		/* Its next fdinfo is a first reading, even if the text has not changed. */
		client->cached_holder = NULL;
		gpu->clients.items[kept++] = client;
	}
	gpu->clients.count = kept;
}

int64_t gpu_clients_pending_since_ns(const struct gpu *gpu)
{
	int64_t earliest_ns = INT64_MAX;

	for (size_t i = 0; i < gpu->clients.count; i++) {
		int64_t ns = accounting_pending_since_ns(&gpu->clients.items[i]->account);

		earliest_ns = MIN(earliest_ns, ns);
	}
	return earliest_ns;
}

void gpu_clients_free(struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->clients.count; i++)
		client_free(gpu->clients.items[i]);
	free(gpu->clients.items);
	map_free(&gpu->clients_by_key, NULL);
}
