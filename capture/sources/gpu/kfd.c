#include "capture/sources/gpu/kfd.h"

#include "format/gpu/kfd.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#define HURRIED_EVERY_NS (20 * NS_PER_MS)

static bool is_holder(const struct source *source, int pid)
{
	return snapshot_data(&source->snapshot, RECORD_FILE, "/proc/%d/stat", pid).data;
}

static int describe_node(struct source *source, const char *path, void *arg UNUSED)
{
	source_describe(source, "%s/gpu_id", path);
	source_describe(source, "%s/properties", path);
	return 0;
}

/*
 * KFD holds a GPU awake from a process's first allocation until it exits: see runtime_inuse in
 * amdkfd/kfd_process.c. So reading that GPU's sensors costs it no sleep.
 */
static void note_use(struct nodes *nodes, struct gpu_node node)
{
	for (size_t i = 0; i < nodes->count; i++)
		if (nodes->items[i].rdev == makedev(node.major, node.minor) &&
		    nodes->items[i].device)
			device_note_work(nodes->items[i].device, nodes->source);
}

/*
 * A process has files for every GPU, also for those that it never uses. A read of the copy time
 * waits for a worker of the kernel, so we start only when the process has memory on that GPU.
 */
static int read_use(struct source *source, const char *path, void *nodes)
{
	struct kfd_file file;
	struct gpu_node node;

	if (!kfd_parse_path(span_of(path), &file) || !is_holder(source, file.use.pid))
		return 0;
	source_describe(source, "%s", path);
	if (kfd_number(&source->snapshot, file.use, KFD_VRAM) <= 0 &&
	    kfd_number(&source->snapshot, file.use, KFD_COPY_US) < 0)
		return 0;
	if (!kfd_find_node(&source->snapshot, file.use.gpu_id, &node) &&
	    source_glob(source, KFD_NODES "*", describe_node, NULL) < 0)
		return -ENOMEM;
	if (kfd_find_node(&source->snapshot, file.use.gpu_id, &node))
		note_use(nodes, node);
	source_read(source, "%s", kfd_path(file.use, KFD_COPY_US).text);
	source_describe(source, "%s", kfd_path(file.use, KFD_EVICTED_MS).text);
	return 0;
}

static void forget_processes(struct source *source)
{
	const struct entry *entry;
	char name[RECORD_MAX_NAME + 1] = "";
	struct kfd_file file;

	while ((entry = snapshot_next(&source->snapshot, KFD_PROCESSES, *name ? name : NULL))) {
		snprintf(name, sizeof(name), "%s", entry->name);
		if (kfd_parse_path(span_of(name), &file) && !is_holder(source, file.use.pid))
			source_gone(source, name);
	}
}

static bool is_due(const struct kfd *kfd, const struct source *source)
{
	bool hurried = source->t_ns < kfd->hurry_until_ns;

	if (source->between)
		return hurried && source->t_ns >= kfd->read_ns + HURRIED_EVERY_NS;
	/* A sample off the grid is a mark's. */
	return hurried || source->t_ns >= kfd->next_ns ||
	       source->t_ns % source->options->interval_ns || source->last || source->resumed;
}

int kfd_read(struct kfd *kfd, struct nodes *nodes, struct source *source, bool new_client)
{
	int r;

	if (new_client && source->t_ns)
		kfd->hurry_until_ns = source->t_ns + NS_PER_S;
	if (!source->between)
		forget_processes(source);
	if (!is_due(kfd, source))
		return 0;
	kfd->read_ns = source->t_ns;
	if (!source->between)
		kfd->next_ns = (source->t_ns / NS_PER_S + 1) * NS_PER_S;
	r = source_glob(source, KFD_PROCESSES "*/vram_*", read_use, nodes);
	return MIN(r, 0);
}
