#include "capture/sources/gpu/clients.h"

#include "capture/core/gpu_users.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/*
 * We leave this many of our descriptors free, and half of the rest. The kernel hands out the lowest
 * free number, so a new descriptor's number tells how many are in use.
 */
#define SPARE_FDS 64

void clients_init(struct clients *clients, struct source *source, struct procfs *procfs,
		  struct nodes *nodes)
{
	struct rlimit limit;

	*clients = (struct clients){ .source = source, .procfs = procfs, .nodes = nodes };
	TAILQ_INIT(&clients->all);
	TAILQ_INIT(&clients->queue);
	/* A plain file may be replaced by rename, which a held descriptor would not show. */
	if (procfs->real && !getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur > SPARE_FDS)
		clients->hold_below = (int)MIN(limit.rlim_cur - SPARE_FDS, INT_MAX) / 2;
}

static void holder_free(void *object)
{
	struct holder *holder = object;

	holder_release_fd(holder);
	buffer_free(&holder->spare);
	free(holder);
}

void clients_free(struct clients *clients)
{
	map_free(&clients->holders, holder_free);
	map_free(&clients->by_key, free);
	open_files_clear(&clients->files);
	buffer_free(&clients->text);
}

void holder_enqueue(struct clients *clients, struct holder *holder)
{
	if (!holder->queued)
		TAILQ_INSERT_TAIL(&clients->queue, holder, in_queue);
	holder->queued = true;
}

void holder_dequeue(struct clients *clients, struct holder *holder)
{
	if (holder->queued)
		TAILQ_REMOVE(&clients->queue, holder, in_queue);
	holder->queued = false;
}

void holder_release_fd(struct holder *holder)
{
	if (holder->held_fd >= 0)
		close(holder->held_fd);
	holder->held_fd = -1;
}

bool clients_release_fds(struct clients *clients, int error)
{
	struct client *client;
	int highest = -1;

	if (!is_out_of_fds(error))
		return false;
	TAILQ_FOREACH(client, &clients->all, link) {
		struct holder *holder = TAILQ_FIRST(&client->holders);

		highest = MAX(highest, holder->held_fd);
		holder_release_fd(holder);
	}
	if (highest >= 0)
		clients->hold_below = highest / 2;
	return highest >= 0;
}

/* Removes a holder from its client. If it was the last one, frees the client and returns true. */
static bool holder_leave(struct clients *clients, struct holder *holder)
{
	struct client *client = holder->client;
	bool was_read = TAILQ_FIRST(&client->holders) == holder;

	holder_release_fd(holder);
	TAILQ_REMOVE(&client->holders, holder, in_client);
	holder->client = NULL;
	if (!TAILQ_EMPTY(&client->holders)) {
		if (was_read)
			holder_enqueue(clients, TAILQ_FIRST(&client->holders));
		return false;
	}
	map_remove(&clients->by_key, MAP_KEY(client->key));
	TAILQ_REMOVE(&clients->all, client, link);
	free(client);
	return true;
}

static struct client *client_new(struct clients *clients, struct client_key key)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->key = key;
	client->pace.found_ns = client->pace.read_ns = clients->source->t_ns;
	if (map_put(&clients->by_key, MAP_KEY(client->key), client) < 0) {
		free(client);
		return NULL;
	}
	if (key.identity != IDENTITY_CLIENT_ID)
		client->file = key.identity == IDENTITY_FILE ? key.number : ++clients->last_file;
	TAILQ_INIT(&client->holders);
	TAILQ_INSERT_TAIL(&clients->all, client, link);
	return client;
}

struct note_name {
	char text[40];
};

static struct note_name note_name(const struct holder *holder)
{
	struct note_name name;

	snprintf(name.text, sizeof(name.text), "/proc/%d/fd/%d", holder->key.pid, holder->key.fd);
	return name;
}

int holder_join(struct clients *clients, struct holder *holder, enum identity identity,
		int64_t number)
{
	struct client_key key = { (uintptr_t)holder->device, identity, number };
	struct client *client;
	bool is_new = !holder->client;
	char file[32] = "", owner[32] = "";

	if (!is_new)
		holder_leave(clients, holder);
	client = map_get(&clients->by_key, MAP_KEY(key));
	if (!client) {
		client = client_new(clients, key);
		if (!client)
			return -ENOMEM;
		clients->found += is_new;
		if (is_new && identity == IDENTITY_CLIENT_ID)
			client_ids_see(&clients->ids, clients->source, holder->device, number);
		device_note_activity(holder->device, clients->source);
	}
	holder->client = client;
	TAILQ_INSERT_TAIL(&client->holders, holder, in_client);

	if (client->file)
		snprintf(file, sizeof(file), "file: %" PRId64 "\n", client->file);
	if (holder->key.pid != holder->process->task.pid)
		snprintf(owner, sizeof(owner), "process: %d\n", holder->process->task.pid);
	source_note(clients->source, note_name(holder).text, "rdev: %u:%u\n%s%s",
		    major(holder->rdev), minor(holder->rdev), file, owner);
	return 0;
}

void holder_drop(struct clients *clients, struct holder *holder)
{
	struct process *process = holder->process;

	if (holder->spare.size && !holder->spare.failed)
		source_put_at(clients->source, RECORD_FILE, holder->name,
			      buffer_span(&holder->spare), holder->spare_ns);
	source_gone(clients->source, holder->name);
	source_gone(clients->source, note_name(holder).text);
	if (holder->client && holder_leave(clients, holder)) {
		clients->needs_search = true;
		clients->lost++;
		process->threads_due_ns = 0; /* one of its threads may have kept a copy */
	}
	process->likely_until_ns = clients->source->t_ns + PROCESS_LIKELY_NS;
	holder_dequeue(clients, holder);
	map_remove(&clients->holders, MAP_KEY(holder->key));
	LIST_REMOVE(holder, in_process);
	holder->device->users--;
	holder_free(holder);
	if (LIST_EMPTY(&process->holders)) {
		process_forget(process, clients->source);
		gpu_users_remove(SOURCE_GPU, process->task.pid);
	}
}

static struct holder *holder_new(struct clients *clients, struct process *process,
				 struct holder_key key, dev_t rdev)
{
	struct holder *holder = malloc(sizeof(*holder));

	if (!holder)
		return NULL;
	*holder = (struct holder){
		.process = process,
		.key = key,
		.rdev = rdev,
		.device = nodes_get_device(clients->nodes, rdev),
		.held_fd = -1,
	};
	if (!holder->device || gpu_users_add(SOURCE_GPU, process->task.pid) < 0 ||
	    map_put(&clients->holders, MAP_KEY(holder->key), holder) < 0) {
		free(holder);
		return NULL;
	}
	snprintf(holder->name, sizeof(holder->name), "/proc/%d/fdinfo/%d", key.pid, key.fd);
	LIST_INSERT_HEAD(&process->holders, holder, in_process);
	return holder;
}

int clients_found(struct clients *clients, struct process *process, struct holder_key key,
		  dev_t rdev)
{
	struct holder *holder = map_get(&clients->holders, MAP_KEY(key));

	if (holder && (holder->rdev != rdev || holder->process != process)) {
		holder_drop(clients, holder);
		holder = NULL;
	}
	if (!holder)
		holder = holder_new(clients, process, key, rdev);
	if (!holder)
		return -ENOMEM;
	holder->seen_in_walk = true;
	/* Queue a known holder too, since it may have been closed and opened again. */
	holder_enqueue(clients, holder);
	return 0;
}

void clients_end_walk(struct clients *clients, struct process *process)
{
	struct holder *holder, *next;

	for (holder = LIST_FIRST(&process->holders); holder; holder = next) {
		next = LIST_NEXT(holder, in_process);
		if (holder->seen_in_walk)
			holder->seen_in_walk = false;
		else
			holder_drop(clients, holder);
	}
}
