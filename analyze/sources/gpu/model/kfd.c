#include "analyze/sources/gpu/model/kfd.h"

#include "analyze/sources/gpu/model/client.h"
#include "analyze/sources/gpu/model/holder.h"
#include "format/gpu/kfd.h"

#include <inttypes.h>
#include <stdio.h>

/* A process has at most a few dozen copy queues. A faster rise is garbage. */
#define MAX_COPY_LOAD 1024

struct kfd_user {
	struct kfd_use use;
	/* Only what usage.c needs of the client's account, which may be freed before this. */
	struct account account;
	struct usage_writer usage;
	struct gpu_levels levels;
	/* The last reading of the copy time, when it was taken, and its sample. */
	int64_t copy_us, read_ns, sample_ns;
	bool was_copying;
	int64_t found_ns;
};

static void user_free(void *pointer)
{
	struct kfd_user *user = pointer;

	gpu_levels_free(&user->levels);
	free(user);
}

static void assign_unknown(struct gpu *gpu, struct kfd_user *user, int64_t from_ns, int64_t to_ns,
			   enum unknown_reason reason)
{
	if (from_ns < to_ns)
		usage_assign(gpu, &user->usage,
			     &(struct gpu_work){ from_ns, to_ns, 0, UNKNOWN, UNKNOWN, 1, UNKNOWN,
						 reason });
}

static struct kfd_user *user_new(struct gpu *gpu, struct kfd_use use,
				 const struct gpu_client *client)
{
	struct kfd_user *user = allocate(sizeof(*user));
	struct gpu_device *device = client->account.device;

	*user = (struct kfd_user){
		use,
		{ .id = client->account.id, .device = device, .quirks = client->account.quirks },
		{ &user->account, gpu_engine_get(gpu, device, "amdgpu", span_of("sdma")) },
		.copy_us = UNKNOWN,
		.found_ns = gpu->now_ns,
	};
	memcpy(user->account.label, client->account.label, sizeof(user->account.label));
	*APPEND(gpu->kfd_users) = user;
	db_run(gpu->import->db,
	       "INSERT OR IGNORE INTO stored_gpu_totals (recording, client, engine_id, capacity, coverage)"
	       " VALUES (?, ?, ?, 1, 0)",
	       INT(gpu->import->recording), INT(user->account.id), INT(user->usage.engine->id));
	return user;
}

static struct kfd_user *user_find(const struct gpu *gpu, struct kfd_use use)
{
	for (size_t i = 0; i < gpu->kfd_users.count; i++)
		if (!memcmp(&gpu->kfd_users.items[i]->use, &use, sizeof(use)))
			return gpu->kfd_users.items[i];
	return NULL;
}

static void read_copy_time(struct gpu *gpu, struct kfd_user *user, int64_t read_ns)
{
	int64_t copy_us = kfd_number(gpu->step->snapshot, user->use, KFD_COPY_US);
	int64_t elapsed_ns = MAX(read_ns - user->read_ns, 1);
	bool has_start = user->copy_us >= 0;

	/* The recorder reads once a second, so a first reading may have up to that much of the run.
	 */
	if (!has_start && copy_us > 0 && !gpu->starting) {
		assign_unknown(gpu, user, MAX(gpu->now_ns - NS_PER_S, gpu->unbroken_since_ns),
			       gpu->now_ns, REASON_BEFORE_FOUND);
	} else if (has_start &&
		   (copy_us < user->copy_us ||
		    (copy_us - user->copy_us) / MAX_COPY_LOAD > elapsed_ns / NS_PER_US ||
		    copy_us > INT64_MAX / NS_PER_US)) {
		assign_unknown(gpu, user, user->sample_ns, gpu->now_ns, REASON_RESET);
	} else if (has_start && user->sample_ns < gpu->now_ns) {
		usage_assign(gpu, &user->usage,
			     &(struct gpu_work){ user->sample_ns, gpu->now_ns, elapsed_ns,
						 (copy_us - user->copy_us) * NS_PER_US, UNKNOWN, 1,
						 UNKNOWN });
	}
	user->was_copying = copy_us != (has_start ? user->copy_us : 0);
	user->copy_us = copy_us;
	user->read_ns = read_ns;
	user->sample_ns = gpu->now_ns;
	/* At the start of a cut the reading is older, and the time before the cut gets its share.
	 */
	if (gpu->step->carried)
		user->sample_ns = MIN(read_ns, gpu->now_ns);
}

static void set_key(struct kfd_user *user, const char *name, int64_t number, const char *unit)
{
	struct other_key *key = named_find(&user->levels.keys, span_of(name))
					?: gpu_levels_add_key(&user->levels, span_of(name));
	char text[48];

	snprintf(text, sizeof(text), "%" PRId64 " %s", number, unit);
	if (number >= 0)
		gpu_levels_set_key(key, &(struct fdinfo_field){ .text = span_of(text) });
}

static void read_levels(struct gpu *gpu, struct kfd_user *user, struct gpu_client *client)
{
	int64_t bytes = kfd_number(gpu->step->snapshot, user->use, KFD_VRAM);

	gpu_levels_clear(&user->levels);
	set_key(user, "kfd-vram", bytes, "bytes");
	set_key(user, "kfd-evicted", kfd_number(gpu->step->snapshot, user->use, KFD_EVICTED_MS),
		"ms");
	if (bytes >= 0 && !named_count(&client->levels.regions)) {
		struct memory_region *region =
			named_find(&user->levels.regions, span_of("vram"))
				?: gpu_levels_add_region(&user->levels, span_of("vram"));

		region->values[0] = bytes; /* the total: KFD does not say what is resident */
		client->has_memory = true;
	}
	gpu_levels_store_changes(gpu, &user->levels, user->account.id);
}

static void read_use(struct gpu *gpu, struct kfd_use use, int64_t read_ns)
{
	struct kfd_user *user = user_find(gpu, use);
	struct gpu_client *client = NULL;
	struct gpu_node node;

	if (kfd_find_node(gpu->step->snapshot, use.gpu_id, &node))
		client = gpu_process_client(gpu, use.pid, gpu_device_of_node(gpu, node),
					    user ? user->account.id : UNKNOWN);
	if (!client)
		return;
	user = user ?: user_new(gpu, use, client);
	read_copy_time(gpu, user, read_ns);
	read_levels(gpu, user, client);
}

static void report_compute(struct gpu *gpu, const struct kfd_user *user, int64_t end_ns)
{
	gpu_problem(gpu, "rocm", user->found_ns, end_ns,
		    "The compute time of a client %s on %s is unknown, as ROCm tells none by "
		    "process. gpu_device_load has the whole device's load.",
		    user->account.label, user->account.device->name);
}

/* Ends the users whose process has let go of their client. */
static void drop_users(struct gpu *gpu)
{
	size_t kept = 0;

	for (size_t i = 0; i < gpu->kfd_users.count; i++) {
		struct kfd_user *user = gpu->kfd_users.items[i];

		if (gpu_process_client(gpu, user->use.pid, user->account.device,
				       user->account.id)) {
			gpu->kfd_users.items[kept++] = user;
			continue;
		}
		if (user->was_copying)
			assign_unknown(gpu, user, user->sample_ns, gpu->now_ns,
				       REASON_AFTER_LAST_READING);
		report_compute(gpu, user, gpu->now_ns);
		usage_flush(gpu, &user->usage);
		gpu_levels_clear(&user->levels);
		gpu_levels_store_changes(gpu, &user->levels, user->account.id);
		user_free(user);
	}
	gpu->kfd_users.count = kept;
}

/* A process that KFD lists between two samples may be gone by the next. */
static void report_brief_users(struct gpu *gpu)
{
	struct kfd_file file;

	for (size_t i = 0; i < gpu->step->count && !gpu->starting; i++) {
		const struct record *record = &gpu->step->readings[i].record;

		if (record->kind == RECORD_FILE && kfd_parse_path(span_of(record->name), &file) &&
		    file.figure == KFD_COPY_US)
			gpu_problem(
				gpu, "rocm", gpu->sample_ns, gpu->now_ns,
				"A process that had just started used ROCm, which tells no compute "
				"time by process. gpu_device_load has the whole device's load.");
	}
}

void gpu_kfd_end_frame(struct gpu *gpu)
{
	const struct step *step = gpu->step;
	const struct entry *entry;
	struct kfd_file file;

	if (step->between) {
		if (gpu->kfd_was_read)
			report_brief_users(gpu);
		return;
	}
	drop_users(gpu);
	if (!gpu->kfd_was_read && !gpu->starting)
		return;
	gpu->kfd_was_read = false;
	snapshot_each(entry, step->snapshot, KFD_PROCESSES)
		if (kfd_parse_path(span_of(entry->name), &file) && file.figure == KFD_COPY_US &&
		    (gpu->starting || entry->time_ns >= step->now_ns))
			read_use(gpu, file.use, entry->time_ns);
}

void gpu_kfd_break(struct gpu *gpu, int64_t end_ns)
{
	for (size_t i = 0; i < gpu->kfd_users.count; i++) {
		struct kfd_user *user = gpu->kfd_users.items[i];

		assign_unknown(gpu, user, MAX(user->sample_ns, gpu->unbroken_since_ns),
			       gpu->sample_ns, REASON_UNREAD);
		report_compute(gpu, user, end_ns);
		usage_flush(gpu, &user->usage);
		gpu_levels_break(gpu, &user->levels, user->account.id, end_ns);
		user_free(user);
	}
	gpu->kfd_users.count = 0;
}

void gpu_kfd_free(struct gpu *gpu)
{
	for (size_t i = 0; i < gpu->kfd_users.count; i++)
		user_free(gpu->kfd_users.items[i]);
	free(gpu->kfd_users.items);
}
