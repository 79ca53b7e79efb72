#include "analyze/sources/gpu/model/holder.h"

#include "analyze/sources/gpu/model/problems.h"
#include "analyze/sources/gpu/model/reading.h"
#include "format/gpu/process.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* It exists while it has a holder. */
struct process {
	int pid;
	int64_t parent, start_ns; /* or UNKNOWN. The first parent, not one that adopted it */
	char *comm, *cgroup;
	struct holder *holders;
};

struct descriptor {
	int pid, fd;
};

struct holder {
	struct descriptor descriptor;
	struct process *process;
	struct holder *next, **link; /* in its process */
	int64_t serial, first_ns, last_ns;

	/* From the recorder's note, which a recording written by hand does not have. */
	bool has_node;
	struct gpu_node node;
	int64_t file;
	struct device *device; /* NULL unless sysfs names it */

	struct client *client; /* NULL until it is read, or its frame ends */
	double work_before;    /* the client's, when this holder came */
};

static struct span process_file(const struct gpu *gpu, int pid, const char *name)
{
	return snapshot_data(gpu->step->snapshot, RECORD_FILE, "/proc/%d/%s", pid, name);
}

static bool read_stat(const struct gpu *gpu, int pid, struct process_stat *stat)
{
	return process_parse_stat(process_file(gpu, pid, "stat"), stat) == 0;
}

static void read_process(struct gpu *gpu, struct process *process)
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
	client_set_text(gpu, &process->comm, comm);
	if (process_parse_cgroup(process_file(gpu, process->pid, "cgroup"), &cgroup))
		client_set_text(gpu, &process->cgroup, cgroup);
}

static void process_free(void *pointer)
{
	struct process *process = pointer;

	free(process->comm);
	free(process->cgroup);
	free(process);
}

static void store_holder(struct gpu *gpu, const struct holder *holder)
{
	const struct process *process = holder->process;
	struct client *client = holder->client;
	int64_t last_ns = MAX(holder->last_ns, gpu->sample_ns);
	bool is_broker =
		process->pid == 1 || (process->comm && process_is_broker(span_of(process->comm)));

	db_run(gpu->import->db,
	       "INSERT INTO stored_gpu_holders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(gpu->import->recording), INT(client->id), INT(process->pid), TEXT(process->comm),
	       INT(holder->descriptor.fd), INT(holder->first_ns), INT(last_ns),
	       TEXT(process->cgroup), INT(process->parent), INT(process->start_ns), INT(is_broker),
	       REAL(holder->work_before), REAL(client->work));
	client->was_held = true;
	client->last_ns = MAX(client->last_ns, last_ns);
}

static void unbind(struct holder *holder)
{
	struct client *client = holder->client;

	if (!client)
		return;
	client->holder_count--;
	if (client->reader == holder)
		client->reader = NULL;
	holder->client = NULL;
}

static void bind(struct gpu *gpu, struct holder *holder, struct client *client)
{
	int64_t start_ns = holder->process->start_ns;

	unbind(holder);
	if (!client)
		return;
	holder->client = client;
	holder->work_before = client->work;
	client->holder_count++;
	client->first_ns = MIN(client->first_ns, holder->first_ns);
	if (start_ns != UNKNOWN)
		start_ns -= gpu->import->start_ns;
	client->oldest_start_ns = MIN(client->oldest_start_ns, start_ns);
	if (holder->has_node && !client->driver)
		client_set_text(gpu, &client->driver,
				gpu_node_driver(gpu->step->snapshot, holder->node));
}

static void holder_close(struct gpu *gpu, struct holder *holder)
{
	struct process *process = holder->process;

	if (holder->client)
		store_holder(gpu, holder);
	unbind(holder);
	if (gpu->step) {
		char name[64];
		struct entry *entry;

		snprintf(name, sizeof(name), "/proc/%d/fdinfo/%d", process->pid,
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

static void process_close(struct gpu *gpu, struct process *process)
{
	for (struct holder *holder = process->holders, *next; holder; holder = next) {
		next = holder->next;
		holder_close(gpu, holder);
	}
}

/* The process that has this pid now. Across a gap, nothing else says that a pid was reused. */
static struct process *process_find(struct gpu *gpu, int pid)
{
	struct process *process = map_get(&gpu->processes, MAP_KEY(pid));
	struct process_stat stat;

	if (!process || process->start_ns == UNKNOWN || !read_stat(gpu, pid, &stat) ||
	    stat.start_ns == process->start_ns)
		return process;
	process_close(gpu, process);
	return NULL;
}

static struct process *process_get(struct gpu *gpu, int pid)
{
	struct process *process = process_find(gpu, pid);

	if (process)
		return process;
	process = malloc(sizeof(*process));
	if (!gpu_check(gpu, process))
		return NULL;
	*process = (struct process){ pid, UNKNOWN, UNKNOWN };
	if (!gpu_check(gpu, map_put(&gpu->processes, MAP_KEY(process->pid), process) == 0)) {
		free(process);
		return NULL;
	}
	read_process(gpu, process);
	return process;
}

static struct holder *holder_new(struct gpu *gpu, struct descriptor descriptor)
{
	struct process *process = process_get(gpu, descriptor.pid);
	struct holder *holder = process ? malloc(sizeof(*holder)) : NULL;

	if (!gpu_check(gpu, holder))
		return NULL;
	*holder = (struct holder){ descriptor,
				   process,
				   process->holders,
				   &process->holders,
				   .serial = ++gpu->holders_made,
				   .first_ns = gpu->now_ns,
				   .last_ns = gpu->now_ns,
				   .file = UNKNOWN };
	if (!gpu_check(gpu, map_put(&gpu->holders, MAP_KEY(holder->descriptor), holder) == 0)) {
		free(holder);
		return NULL;
	}
	if (holder->next)
		holder->next->link = &holder->next;
	process->holders = holder;
	return holder;
}

/* Takes the note of its descriptor, if there is one. True if that is about another open file. */
static bool take_note(struct gpu *gpu, struct holder *holder, struct span note)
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
	holder->device = device_of_node(gpu, node);
	return false;
}

static struct holder *holder_open(struct gpu *gpu, struct descriptor descriptor)
{
	struct holder *holder = holder_new(gpu, descriptor);

	if (holder)
		take_note(gpu, holder,
			  snapshot_data(gpu->step->snapshot, RECORD_NOTE, "/proc/%d/fd/%d",
					descriptor.pid, descriptor.fd));
	return holder;
}

static struct holder *holder_find(struct gpu *gpu, struct descriptor descriptor)
{
	if (gpu->starting)
		process_find(gpu, descriptor.pid);
	return map_get(&gpu->holders, MAP_KEY(descriptor));
}

static struct device *find_device(struct gpu *gpu, const struct holder *holder,
				  const struct fdinfo_summary *summary)
{
	char name[32] = "unknown";

	if (holder->device)
		return holder->device;
	if (summary->pdev.size || summary->driver.size)
		return device_get(gpu, summary->pdev.size ? summary->pdev : summary->driver);
	if (holder->has_node)
		snprintf(name, sizeof(name), "%u:%u", holder->node.major, holder->node.minor);
	return device_get(gpu, span_of(name));
}

static struct client_key find_key(const struct holder *holder, const struct device *device,
				  const struct fdinfo_summary *summary)
{
	if (summary->has_id)
		return (struct client_key){ device->id, IDENTITY_ID, summary->id };
	if (holder->file != UNKNOWN)
		return (struct client_key){ device->id, IDENTITY_FILE, holder->file };
	if (summary->has_pasid && summary->pasid)
		return (struct client_key){ device->id, IDENTITY_PASID, summary->pasid };
	return (struct client_key){ device->id, IDENTITY_HOLDER, holder->serial };
}

/* Binds the holder to the client that a text describes. False if it holds another already. */
static bool identify(struct gpu *gpu, struct holder *holder, const struct fdinfo_summary *summary)
{
	struct client *client = holder->client;
	struct client_key key;
	struct device *device;

	/* The keys vanish when a device is unplugged. */
	if (client && client->has_text && !summary->has_drm_keys && !summary->old_amdgpu)
		return true;
	device = find_device(gpu, holder, summary);
	if (!device)
		return true;
	key = find_key(holder, device, summary);
	if (client && !memcmp(&key, &client->key, sizeof(key)))
		return true;
	if (client && client->has_text)
		return false;
	bind(gpu, holder,
	     client ? client_identify(gpu, client, device, key) : client_get(gpu, device, key));
	return true;
}

static bool is_client(const struct holder *holder, const struct fdinfo_summary *summary)
{
	return summary->has_drm_keys || summary->old_amdgpu ||
	       (holder->has_node && !summary->foreign);
}

/* Takes a text that needs a full look. Returns the holder, or NULL if there is none any more. */
static struct holder *load_text(struct gpu *gpu, struct holder *holder, const struct record *record)
{
	struct descriptor descriptor = holder->descriptor;
	struct fdinfo_summary summary;
	struct client *client;

	fdinfo_summarize(record->data, &summary);
	if (!is_client(holder, &summary)) {
		if (!holder->has_node && fdinfo_mentions_drm(record->data))
			explain_garbled(gpu, descriptor.pid);
		holder_close(gpu, holder);
		return NULL;
	}
	if (!identify(gpu, holder, &summary)) {
		holder_close(gpu, holder);
		holder = holder_open(gpu, descriptor);
		if (!holder)
			return NULL;
		identify(gpu, holder, &summary);
	}
	client = holder->client;
	/* A snapshot also holds the stale first readings of the holders that are not read. */
	if (client && record->time_ns >= client->read_ns)
		client->reader = reading_load(gpu, client, record, &summary) ? holder : NULL;
	return holder;
}

static struct holder *read_text(struct gpu *gpu, struct holder *holder,
				const struct reading *reading)
{
	struct client *client = holder->client;
	bool is_reader = client && client->reader == holder;

	if (is_reader && !reading->changed)
		reading_repeat(gpu, client, reading->record.time_ns);
	else if (!is_reader || !reading_patch(gpu, client, &reading->record))
		holder = load_text(gpu, holder, &reading->record);
	if (holder)
		holder->last_ns = gpu->now_ns;
	return holder;
}

/* Reads "/proc/PID/@folder/FD", spelled as the kernel does. */
static bool parse_descriptor(const char *name, const char *folder, struct descriptor *descriptor)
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
			struct descriptor descriptor)
{
	struct holder *holder = holder_find(gpu, descriptor);

	if (reading->record.kind == RECORD_FILE) {
		holder = holder ? holder : holder_open(gpu, descriptor);
		holder = holder ? read_text(gpu, holder, reading) : NULL;
		if (reading->entry)
			reading->entry->user = holder;
	} else if (holder && reading->record.kind == RECORD_GONE) {
		holder_close(gpu, holder);
	}
}

static void read_note(struct gpu *gpu, const struct reading *reading, struct descriptor descriptor)
{
	struct holder *holder = holder_find(gpu, descriptor);
	const struct record *record = &reading->record;

	if (holder && (record->kind == RECORD_GONE || take_note(gpu, holder, record->data))) {
		holder_close(gpu, holder);
		holder = NULL;
	}
	if (!holder && record->kind == RECORD_NOTE && (holder = holder_new(gpu, descriptor)))
		take_note(gpu, holder, record->data);
}

void holders_read(struct gpu *gpu, const struct reading *reading)
{
	struct entry *entry = reading->entry;
	struct descriptor descriptor;

	if (entry && entry->user && reading->record.kind == RECORD_FILE && !gpu->starting) {
		entry->user = read_text(gpu, entry->user, reading);
	} else if (parse_descriptor(reading->record.name, "fdinfo/", &descriptor)) {
		read_fdinfo(gpu, reading, descriptor);
	} else {
		if (parse_descriptor(reading->record.name, "fd/", &descriptor))
			read_note(gpu, reading, descriptor);
		gpu->processes_changed = true;
	}
}

void holders_end_frame(struct gpu *gpu)
{
	for (size_t i = 0; gpu->processes_changed && i < gpu->step->count; i++) {
		const struct reading *reading = &gpu->step->readings[i];
		const char *name = reading->record.name;
		struct descriptor descriptor;
		struct process *process;
		struct holder *holder;
		struct span rest;

		if (!reading->entry || reading->entry->user)
			continue;
		if (parse_descriptor(name, "fd/", &descriptor)) {
			holder = holder_find(gpu, descriptor);
			if (holder && !holder->client)
				identify(gpu, holder, &(struct fdinfo_summary){ 0 });
		} else if (process_parse_path(span_of(name), &descriptor.pid, &rest) &&
			   (process = process_find(gpu, descriptor.pid))) {
			/* Only now, or what an exec closed would be charged to the new name. */
			read_process(gpu, process);
		}
	}
	gpu->processes_changed = false;
}

void holders_finish(struct gpu *gpu)
{
	struct holder *holder;
	size_t cursor = 0;

	while ((holder = map_next(&gpu->holders, &cursor))) {
		if (holder->client)
			store_holder(gpu, holder);
		unbind(holder);
	}
}

void holders_free(struct gpu *gpu)
{
	map_free(&gpu->holders, free);
	map_free(&gpu->processes, process_free);
}
