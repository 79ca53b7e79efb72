#include "analyze/sources/gpu/model/holder.h"

#include "analyze/sources/gpu/model/client_fdinfo.h"
#include "analyze/sources/gpu/model/miscounts.h"
#include "format/gpu/cgroup.h"
#include "format/gpu/process.h"

#include <limits.h>
#include <stdio.h>

/* A process is kept for as long as it has a holder. */
struct gpu_process {
	int pid;
	int64_t parent;	  /* the first one seen, not one that adopted it later; or UNKNOWN */
	int64_t start_ns; /* CLOCK_BOOTTIME, or UNKNOWN */
	char *comm, *cgroup;
	struct gpu_holder *holders;
};

struct gpu_descriptor {
	int pid, fd;
};

struct gpu_holder {
	struct gpu_descriptor descriptor;
	struct gpu_process *process;
	struct gpu_holder *next, **link; /* the process's list; *@link points to this holder */
	int64_t serial, first_ns, last_ns;

	/* From the recorder's note, which a recording written by hand does not have. */
	bool has_node;
	struct gpu_node node;
	int64_t file;		   /* the recorder's number for the open file, or UNKNOWN */
	struct gpu_device *device; /* NULL unless sysfs names it */

	struct gpu_client *client; /* NULL until its fdinfo comes or its first frame ends */
	double work_before;	   /* the client's work_so_far when this holder came */
	struct standstill standstill;
};

static struct span process_file(const struct gpu *gpu, int pid, const char *name)
{
	return snapshot_data(gpu->step->snapshot, RECORD_FILE, "/proc/%d/%s", pid, name);
}

static bool read_stat(const struct gpu *gpu, int pid, struct process_stat *stat)
{
	return process_parse_stat(process_file(gpu, pid, "stat"), stat) == 0;
}

static void read_process(struct gpu *gpu, struct gpu_process *process)
{
	struct span comm = process_parse_comm(process_file(gpu, process->pid, "comm")), cgroup;
	struct process_stat stat;

	if (read_stat(gpu, process->pid, &stat)) {
		if (process->start_ns == UNKNOWN) {
			process->start_ns = stat.start_ns;
			process->parent = stat.parent;
		}
		if (!comm.size)
			comm = stat.comm;
	}
	gpu_update_text(&process->comm, comm);
	if (cgroup_find_path(process_file(gpu, process->pid, "cgroup"), &cgroup))
		gpu_update_text(&process->cgroup, cgroup);
}

static void process_free(void *pointer)
{
	struct gpu_process *process = pointer;

	free(process->comm);
	free(process->cgroup);
	free(process);
}

static void store_holder(struct gpu *gpu, const struct gpu_holder *holder)
{
	const struct gpu_process *process = holder->process;
	struct gpu_client *client = holder->client;
	int64_t last_ns = MAX(holder->last_ns, gpu->sample_ns);
	bool is_broker =
		process->pid == 1 || (process->comm && process_is_broker(span_of(process->comm)));
	struct cgroup_owner owner = cgroup_owner_of(span_of(process->cgroup ?: ""));
	char *container = owner.container.size ? copy_text(owner.container) : NULL;
	char *pod = owner.pod.size ? cgroup_pod_id(owner.pod) : NULL;

	need_memory(pod || !owner.pod.size);
	db_run_later(
		gpu->import->db,
		"INSERT INTO stored_gpu_holders (recording, client, pid, comm, fd, first_ns, last_ns,"
		" cgroup, parent, start_ns, is_broker, work_from, work_to, container, pod)"
		" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		INT(gpu->import->recording), INT(client->account.id), INT(process->pid),
		TEXT(process->comm), INT(holder->descriptor.fd), INT(holder->first_ns),
		INT(last_ns), TEXT(process->cgroup), INT(process->parent), INT(process->start_ns),
		INT(is_broker), REAL(MAX(holder->work_before, client->account.work_at_first)),
		REAL(client->account.work_so_far), TEXT(container), TEXT(pod));
	free(container);
	free(pod);
	gpu->has_shared_clients |= client->was_held;
	client->was_held = true;
	client->account.last_ns = MAX(client->account.last_ns, last_ns);
}

static void detach_from_client(const struct gpu *gpu, struct gpu_holder *holder)
{
	if (holder->client)
		gpu_client_remove_holder(holder->client, holder, gpu->record_ns);
	holder->client = NULL;
}

static void attach_to_client(struct gpu *gpu, struct gpu_holder *holder, struct gpu_client *client)
{
	int64_t start_ns = holder->process->start_ns;

	detach_from_client(gpu, holder);
	holder->client = client;
	holder->work_before = client->account.work_so_far;
	if (start_ns != UNKNOWN)
		start_ns -= gpu->import->start_ns;
	gpu_client_add_holder(client, holder->first_ns, start_ns);
	if (holder->has_node && !client->account.driver)
		accounting_set_driver(&client->account,
				      gpu_node_driver(gpu->step->snapshot, holder->node));
}

/* Stores and frees the holder, and frees its process if that holds nothing else. */
static void holder_close(struct gpu *gpu, struct gpu_holder *holder)
{
	struct gpu_process *process = holder->process;

	if (holder->client)
		store_holder(gpu, holder);
	detach_from_client(gpu, holder);
	if (gpu->step) {
		char name[64];
		struct entry *entry;

		snprintf(name, sizeof(name), "/proc/%d/fdinfo/%d", holder->descriptor.pid,
			 holder->descriptor.fd);
		entry = snapshot_get(gpu->step->snapshot, name);
		if (entry)
			entry->user = NULL;
	}
	*holder->link = holder->next;
	if (holder->next)
		holder->next->link = holder->link;
	free(map_remove(&gpu->holders, MAP_KEY(holder->descriptor)));
	if (!process->holders)
		process_free(map_remove(&gpu->processes, MAP_KEY(process->pid)));
}

static void process_close(struct gpu *gpu, struct gpu_process *process)
{
	for (struct gpu_holder *holder = process->holders, *next; holder; holder = next) {
		next = holder->next;
		holder_close(gpu, holder);
	}
}

/*
 * The process that has this pid now, or NULL. If the start time has changed, the pid was reused and
 * the old process is closed. Across a gap, nothing else would show that.
 */
static struct gpu_process *process_find(struct gpu *gpu, int pid)
{
	struct gpu_process *process = map_get(&gpu->processes, MAP_KEY(pid));
	struct process_stat stat;

	if (!process || process->start_ns == UNKNOWN || !read_stat(gpu, pid, &stat) ||
	    stat.start_ns == process->start_ns)
		return process;
	process_close(gpu, process);
	return NULL;
}

static struct gpu_process *process_get(struct gpu *gpu, int pid)
{
	struct gpu_process *process = process_find(gpu, pid);

	if (process)
		return process;
	process = allocate(sizeof(*process));
	*process = (struct gpu_process){ .pid = pid, .parent = UNKNOWN, .start_ns = UNKNOWN };
	map_put(&gpu->processes, MAP_KEY(process->pid), process);
	read_process(gpu, process);
	return process;
}

/* A descriptor in a thread's own table is recorded under that thread. Its note names the process.
 */
static int pid_of(struct gpu_descriptor descriptor, struct span note)
{
	struct span text;
	uint64_t pid;

	if (span_field(note, "process", &text) && !span_to_u64(text, 10, &pid) && pid <= INT_MAX)
		return (int)pid;
	return descriptor.pid;
}

/* The @note may be empty. */
static struct gpu_holder *holder_new(struct gpu *gpu, struct gpu_descriptor descriptor,
				     struct span note)
{
	struct gpu_process *process = process_get(gpu, pid_of(descriptor, note));
	struct gpu_holder *holder = allocate(sizeof(*holder));

	*holder = (struct gpu_holder){
		.descriptor = descriptor,
		.process = process,
		.next = process->holders,
		.link = &process->holders,
		.serial = ++gpu->holders_made,
		.first_ns = gpu->now_ns,
		.last_ns = gpu->now_ns,
		.file = UNKNOWN,
	};
	map_put(&gpu->holders, MAP_KEY(holder->descriptor), holder);
	if (holder->next)
		holder->next->link = &holder->next;
	process->holders = holder;
	return holder;
}

/*
 * Takes the recorder's note about the descriptor, which may be empty. Returns true if the note is
 * about another open file than the holder's, which means that the descriptor's number was reused.
 */
static bool apply_note(struct gpu *gpu, struct gpu_holder *holder, struct span note)
{
	int64_t file = UNKNOWN;
	struct gpu_node node;
	struct span text;

	if (!gpu_node_parse(note, &node))
		return false;
	if (span_field(note, "file", &text))
		span_to_i64(text, &file);
	if (holder->has_node)
		return node.major != holder->node.major || node.minor != holder->node.minor ||
		       (file != UNKNOWN && holder->file != UNKNOWN && file != holder->file);
	holder->has_node = true;
	holder->node = node;
	holder->file = file;
	holder->device = gpu_device_of_node(gpu, node);
	return false;
}

static struct gpu_holder *holder_new_with_note(struct gpu *gpu, struct gpu_descriptor descriptor)
{
	struct span note = snapshot_data(gpu->step->snapshot, RECORD_NOTE, "/proc/%d/fd/%d",
					 descriptor.pid, descriptor.fd);
	struct gpu_holder *holder = holder_new(gpu, descriptor, note);

	apply_note(gpu, holder, note);
	return holder;
}

static struct gpu_holder *holder_find(struct gpu *gpu, struct gpu_descriptor descriptor)
{
	if (gpu->starting)
		process_find(gpu, descriptor.pid);
	return map_get(&gpu->holders, MAP_KEY(descriptor));
}

static struct gpu_device *find_device(struct gpu *gpu, const struct gpu_holder *holder,
				      const struct fdinfo_summary *summary)
{
	char name[32] = "unknown";

	if (holder->device)
		return holder->device;
	if (summary->pdev.size || summary->driver.size)
		return gpu_device_get(gpu, summary->pdev.size ? summary->pdev : summary->driver);
	if (holder->has_node)
		snprintf(name, sizeof(name), "%u:%u", holder->node.major, holder->node.minor);
	return gpu_device_get(gpu, span_of(name));
}

static struct gpu_client_key client_key_of(const struct gpu_holder *holder,
					   const struct gpu_device *device,
					   const struct fdinfo_summary *summary)
{
	if (summary->has_id)
		return (struct gpu_client_key){ device->id, IDENTITY_ID, summary->id };
	if (holder->file != UNKNOWN)
		return (struct gpu_client_key){ device->id, IDENTITY_FILE, holder->file };
	if (summary->has_pasid && summary->pasid)
		return (struct gpu_client_key){ device->id, IDENTITY_PASID, summary->pasid };
	return (struct gpu_client_key){ device->id, IDENTITY_HOLDER, holder->serial };
}

/*
 * Attaches the holder to the client that an fdinfo describes. Returns false if the holder has been
 * read as another client, which means that the descriptor's number was reused.
 */
static bool identify_client(struct gpu *gpu, struct gpu_holder *holder,
			    const struct fdinfo_summary *summary)
{
	struct gpu_client *client = holder->client;
	struct gpu_client_key key;
	struct gpu_device *device;

	/* When a device is unplugged its keys vanish, but the client is still the same. */
	if (client && client->was_read && !summary->has_drm_keys && !summary->old_amdgpu)
		return true;
	device = find_device(gpu, holder, summary);
	key = client_key_of(holder, device, summary);
	if (client && !memcmp(&key, &client->key, sizeof(key)))
		return true;
	if (client && client->was_read)
		return false;
	attach_to_client(gpu, holder,
			 client ? gpu_client_identify(gpu, client, device, key)
				: gpu_client_get(gpu, device, key));
	return true;
}

static bool is_client(const struct gpu_holder *holder, const struct fdinfo_summary *summary)
{
	return summary->has_drm_keys || summary->old_amdgpu ||
	       (holder->has_node && !summary->foreign);
}

/*
 * Parses an fdinfo in full. Returns the descriptor's holder: @holder, or a new one if the
 * descriptor refers to another client now, or NULL if it refers to none.
 */
static struct gpu_holder *load_fdinfo(struct gpu *gpu, struct gpu_holder *holder,
				      const struct record *record)
{
	struct gpu_descriptor descriptor = holder->descriptor;
	struct fdinfo_summary summary;
	struct gpu_client *client;

	fdinfo_summarize(record->data, &summary);
	if (!is_client(holder, &summary)) {
		if (!holder->has_node && fdinfo_mentions_drm(record->data))
			gpu_problem_garbled_text(gpu, descriptor.pid);
		holder_close(gpu, holder);
		return NULL;
	}
	if (!identify_client(gpu, holder, &summary)) {
		holder_close(gpu, holder);
		holder = holder_new_with_note(gpu, descriptor);
		identify_client(gpu, holder, &summary);
	}
	client = holder->client;
	/*
	 * The recorder keeps reading a client through only one of its holders. A snapshot still has
	 * the old fdinfo of the others, which must not replace a newer one.
	 */
	if (record->time_ns >= client->account.read_ns)
		client->cached_holder =
			client_fdinfo_load(gpu, client, record, &summary) ? holder : NULL;
	return holder;
}

/* Takes an fdinfo in the cheapest way that fits it. Returns the same as load_fdinfo(). */
static struct gpu_holder *read_holder_fdinfo(struct gpu *gpu, struct gpu_holder *holder,
					     const struct reading *reading)
{
	struct gpu_client *client = holder->client;
	bool is_cached = client && client->cached_holder == holder;

	if (is_cached && !reading->changed)
		accounting_read_unchanged(gpu, &client->account, reading->record.time_ns);
	else if (!is_cached || !client_fdinfo_patch(gpu, client, &reading->record))
		holder = load_fdinfo(gpu, holder, &reading->record);
	if (!holder)
		return NULL;
	holder->last_ns = gpu->now_ns;
	if (reading->changed && holder->client->cached_holder == holder)
		miscounts_check(gpu, holder->client, &holder->standstill);
	return holder;
}

/* Parses "/proc/PID/@folder/FD". It refuses other spellings of the numbers, such as "007". */
static bool parse_descriptor(const char *name, const char *folder,
			     struct gpu_descriptor *descriptor)
{
	struct span rest;
	char again[64];
	uint64_t fd;

	if (!process_parse_path(span_of(name), &descriptor->pid, &rest) ||
	    !span_eat(&rest, folder) || span_to_u64(rest, 10, &fd) < 0 || fd > INT_MAX)
		return false;
	descriptor->fd = (int)fd;
	snprintf(again, sizeof(again), "/proc/%d/%s%d", descriptor->pid, folder, descriptor->fd);
	return !strcmp(again, name);
}

static void read_fdinfo(struct gpu *gpu, const struct reading *reading,
			struct gpu_descriptor descriptor)
{
	struct gpu_holder *holder = holder_find(gpu, descriptor);

	if (reading->record.kind == RECORD_FILE) {
		holder = read_holder_fdinfo(
			gpu, holder ? holder : holder_new_with_note(gpu, descriptor), reading);
		if (reading->entry)
			reading->entry->user = holder;
	} else if (holder && reading->record.kind == RECORD_GONE) {
		holder_close(gpu, holder);
	}
}

static void read_note(struct gpu *gpu, const struct reading *reading,
		      struct gpu_descriptor descriptor)
{
	struct gpu_holder *holder = holder_find(gpu, descriptor);
	const struct record *record = &reading->record;

	if (holder && (record->kind == RECORD_GONE || apply_note(gpu, holder, record->data))) {
		holder_close(gpu, holder);
		holder = NULL;
	}
	if (!holder && record->kind == RECORD_NOTE)
		apply_note(gpu, holder_new(gpu, descriptor, record->data), record->data);
}

void gpu_holders_read(struct gpu *gpu, const struct reading *reading)
{
	struct entry *entry = reading->entry;
	struct gpu_descriptor descriptor;

	/* The snapshot's entry for an fdinfo points to its holder, which saves parsing the name. */
	if (entry && entry->user && reading->record.kind == RECORD_FILE && !gpu->starting) {
		entry->user = read_holder_fdinfo(gpu, entry->user, reading);
	} else if (parse_descriptor(reading->record.name, "fdinfo/", &descriptor)) {
		read_fdinfo(gpu, reading, descriptor);
	} else {
		if (parse_descriptor(reading->record.name, "fd/", &descriptor))
			read_note(gpu, reading, descriptor);
		gpu->processes_changed = true;
	}
}

void gpu_holders_end_frame(struct gpu *gpu)
{
	for (size_t i = 0; gpu->processes_changed && i < gpu->step->count; i++) {
		const struct reading *reading = &gpu->step->readings[i];
		const char *name = reading->record.name;
		struct gpu_descriptor descriptor;
		struct gpu_process *process;
		struct gpu_holder *holder;
		struct span rest;

		if (!reading->entry || reading->entry->user)
			continue;
		if (parse_descriptor(name, "fd/", &descriptor)) {
			holder = holder_find(gpu, descriptor);
			/* No fdinfo came with the note, so its client has a stand-in key. */
			if (holder && !holder->client)
				identify_client(gpu, holder, &(struct fdinfo_summary){ 0 });
		} else if (process_parse_path(span_of(name), &descriptor.pid, &rest) &&
			   (process = process_find(gpu, descriptor.pid))) {
			/*
			 * The process takes its new name only at the end of the frame, so that
			 * descriptors which an exec closed are stored under the old name.
			 */
			read_process(gpu, process);
		}
	}
	gpu->processes_changed = false;
}

static int64_t largest_memory(const struct gpu_client *client)
{
	const struct memory_region *region;
	int64_t bytes = 0;

	named_each(region, &client->levels.regions)
		for (size_t i = 0; i < COUNT_OF(region->values); i++)
			bytes = MAX(bytes, region->values[i]);
	return bytes;
}

struct gpu_client *gpu_process_client(const struct gpu *gpu, int pid,
				      const struct gpu_device *device, int64_t id)
{
	const struct gpu_process *process = map_get(&gpu->processes, MAP_KEY(pid));
	struct gpu_client *best = NULL;

	for (struct gpu_holder *holder = process ? process->holders : NULL; holder;
	     holder = holder->next) {
		struct gpu_client *client = holder->client;

		if (client && client->account.device == device &&
		    (id == UNKNOWN || id == client->account.id) &&
		    (!best || largest_memory(client) > largest_memory(best)))
			best = client;
	}
	return best;
}

void gpu_holders_finish(struct gpu *gpu)
{
	struct gpu_holder *holder;
	size_t cursor = 0;

	while ((holder = map_next(&gpu->holders, &cursor))) {
		if (holder->client)
			store_holder(gpu, holder);
		detach_from_client(gpu, holder);
	}
}

void gpu_holders_free(struct gpu *gpu)
{
	map_free(&gpu->holders, free);
	map_free(&gpu->processes, process_free);
}
