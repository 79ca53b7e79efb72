#include "analyze/sources/gpu/model/client.h"

#include "analyze/sources/gpu/model/accounting.h"
#include "analyze/sources/gpu/model/levels.h"
#include "analyze/sources/gpu/model/problems.h"

#include <stdlib.h>

/*
 * A client in a socket's queue, or closed but still mapped, has no holder and can come back. For
 * this long it goes on with its counters; later it only gets its old number.
 */
#define ABSENCE_LIMIT_NS (30 * NS_PER_S)

void client_set_text(struct gpu *gpu, char **text, struct span value)
{
	if (!value.size || (*text && span_is(value, *text)))
		return;
	free(*text);
	*text = span_dup(value);
	gpu_check(gpu, *text);
}

static void client_free(struct client *client)
{
	named_free(&client->series, gpu_series_release);
	levels_free(client);
	sheet_free(&client->sheet);
	free(client->driver);
	free(client->name);
	free(client);
}

static int64_t client_id(const struct client *client)
{
	return client->key.identity == IDENTITY_ID ? client->key.number : UNKNOWN;
}

static void recall(struct gpu *gpu, struct client *client)
{
	int64_t id;

	if (client_id(client) == UNKNOWN)
		return;
	id = db_int(gpu->import->db,
		    "SELECT client FROM stored_gpu_clients"
		    " WHERE recording = ? AND device = ? AND client_id = ? AND last_ns >= ?",
		    INT(gpu->import->recording), TEXT(client->device->name), INT(client_id(client)),
		    INT(client->device->removed_ns));
	if (id == UNKNOWN)
		return;
	client->id = id;
	client->is_new = false;
}

static struct client *client_new(struct gpu *gpu, struct device *device, struct client_key key)
{
	struct client *client = malloc(sizeof(*client));

	if (!gpu_check(gpu, client))
		return NULL;
	*client = (struct client){
		.key = key,
		.id = gpu_id(gpu, ++gpu->clients_made),
		.device = device,
		.first_ns = gpu->now_ns,
		.last_ns = gpu->now_ns,
		.oldest_start_ns = INT64_MAX,
		.left_ns = UNKNOWN,
		.ticks = { UNKNOWN },
		.is_new = !gpu->starting,
		.opened_ns = UNKNOWN,
		.read_ns = UNKNOWN,
		.read_frame_ns = UNKNOWN,
		.measured_ns = UNKNOWN,
		.steady_block_ns = UNKNOWN,
		.settled_ns = gpu->starting ? gpu->now_ns : gpu->sample_ns,
	};
	if (!gpu_check(gpu,
		       array_reserve(gpu->clients, gpu->client_capacity, gpu->client_count + 1) ==
				       0 &&
			       map_put(&gpu->clients_by_key, MAP_KEY(client->key), client) == 0)) {
		free(client);
		return NULL;
	}
	gpu->clients[gpu->client_count++] = client;
	recall(gpu, client);
	return client;
}

static void forget_key(struct gpu *gpu, struct client *client)
{
	if (map_get(&gpu->clients_by_key, MAP_KEY(client->key)) == client)
		map_remove(&gpu->clients_by_key, MAP_KEY(client->key));
}

static struct client *client_find(struct gpu *gpu, struct client_key key)
{
	struct client *client = map_get(&gpu->clients_by_key, MAP_KEY(key));

	if (!client || client->holder_count)
		return client;
	if (client->last_ns < client->device->removed_ns) {
		forget_key(gpu, client);
		return NULL;
	}
	client->left_ns = UNKNOWN;
	return client;
}

struct client *client_get(struct gpu *gpu, struct device *device, struct client_key key)
{
	struct client *client = client_find(gpu, key);

	return client ? client : client_new(gpu, device, key);
}

struct client *client_identify(struct gpu *gpu, struct client *unread, struct device *device,
			       struct client_key key)
{
	struct client *client = client_find(gpu, key);

	if (client)
		return client;
	forget_key(gpu, unread);
	unread->key = key;
	unread->device = device;
	gpu_check(gpu, map_put(&gpu->clients_by_key, MAP_KEY(unread->key), unread) == 0);
	recall(gpu, unread);
	return unread;
}

static const char *reports(const struct client *client)
{
	if (client->series.count)
		return client->has_memory ? "engines and memory" : "engines";
	return client->has_memory ? "memory" : "nothing";
}

static void client_store(struct gpu *gpu, const struct client *client)
{
	struct db *db = gpu->import->db;
	const struct series *series;

	db_run(db,
	       "INSERT INTO stored_gpu_clients VALUES (?, ?, ?, ?, ?, NULL, NULL, ?, NULL, ?, ?, ?)"
	       " ON CONFLICT DO UPDATE SET last_ns = excluded.last_ns",
	       INT(client->id), INT(gpu->import->recording), TEXT(client->device->name),
	       TEXT(client->driver), INT(client_id(client)), TEXT(client->name),
	       INT(client->first_ns), INT(client->last_ns), TEXT(reports(client)));
	named_each(series, &client->series)
		db_run(db,
		       "INSERT OR IGNORE INTO stored_gpu_totals"
		       " VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL, 0)",
		       INT(gpu->import->recording), INT(client->id), INT(series->usage.engine->id),
		       INT(series->capacity), INT(series->values[FDINFO_MAXFREQ]));
}

/* Writes out and frees a client that has no holder. */
static void client_retire(struct gpu *gpu, struct client *client)
{
	/* One that turned out to be another client has had no holder of its own. */
	if (client->was_held) {
		settle_rest(gpu, client);
		explain_client(gpu, client);
		client_store(gpu, client);
	}
	forget_key(gpu, client);
	client_free(client);
}

static void client_leave(struct gpu *gpu, struct client *client)
{
	if (client->read_frame_ns > client->settled_ns && !gpu->starting)
		settle_client(gpu, client);
	client->left_ns = MAX(client->settled_ns, gpu->starting ? UNKNOWN : gpu->sample_ns);
	if (client->measured_ns == UNKNOWN && client->settled_ns == client->left_ns) {
		client->lone_from_ns = client->left_ns;
		client->lone_to_ns = gpu->now_ns;
	}
	levels_free(client);
	sheet_free(&client->sheet);
}

/* Returns false if the client is no more. */
static bool client_end_frame(struct gpu *gpu, struct client *client)
{
	if (client->left_ns != UNKNOWN) {
		if (gpu->now_ns - client->left_ns <= ABSENCE_LIMIT_NS)
			return true;
		client_retire(gpu, client);
		return false;
	}
	if (!client->holder_count)
		levels_clear(client);
	if (client->levels_changed)
		levels_commit(gpu, client);
	if (gpu->step->between)
		return true;

	if (!client->holder_count)
		client_leave(gpu, client);
	else if (gpu->starting)
		settle_start(gpu, client);
	else if (client->read_frame_ns == gpu->now_ns)
		settle_client(gpu, client);
	return true;
}

void clients_end_frame(struct gpu *gpu)
{
	size_t kept = 0;

	for (size_t i = 0; i < gpu->client_count; i++)
		if (client_end_frame(gpu, gpu->clients[i]))
			gpu->clients[kept++] = gpu->clients[i];
	gpu->client_count = kept;
}

void clients_break(struct gpu *gpu, int64_t end_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < gpu->client_count; i++) {
		struct client *client = gpu->clients[i];

		levels_break(gpu, client, end_ns);
		if (!client->holder_count) {
			client_retire(gpu, client);
			continue;
		}
		settle_rest(gpu, client);
		client->settled_ns = gpu->now_ns;
		client->opened_ns = client->read_ns = client->ticks.ticks = UNKNOWN;
		client->has_counted = client->is_new = false;
		client->reader = NULL;
		gpu->clients[kept++] = client;
	}
	gpu->client_count = kept;
}

int64_t clients_unsettled_ns(const struct gpu *gpu)
{
	const struct series *series;
	int64_t ns = INT64_MAX;

	for (size_t i = 0; i < gpu->client_count; i++) {
		const struct client *client = gpu->clients[i];

		ns = MIN(ns, client->settled_ns);
		named_each(series, &client->series)
			ns = MIN(ns, gpu_series_undecided_ns(series));
	}
	return ns;
}

void gpu_clients_free(struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->client_count; i++)
		client_free(gpu->clients[i]);
	free(gpu->clients);
	map_free(&gpu->clients_by_key, NULL);
}
