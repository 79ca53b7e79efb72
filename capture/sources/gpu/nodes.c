#include "capture/sources/gpu/nodes.h"

#include "format/gpu/driver_quirks.h"
#include "format/gpu/node.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* inotify reports a new node at once. We also list sysfs, in case /dev is not kept up to date. */
#define LIST_PERIOD_NS (5 * NS_PER_S)

#define NODE_EVENTS (IN_OPEN | IN_CLOSE | IN_CREATE | IN_DELETE)

const char *const node_folders[] = { "dri", "accel" };

struct node_path {
	char text[48];
};

static struct node_path node_path(dev_t rdev)
{
	struct node_path path;

	snprintf(path.text, sizeof(path.text), "/sys/dev/char/%u:%u", major(rdev), minor(rdev));
	return path;
}

static struct device *device_at(struct nodes *nodes, struct span path)
{
	struct device *device;

	TAILQ_FOREACH(device, &nodes->devices, link)
		if (span_is(path, device->path))
			return device;
	device = device_new(nodes->source, path);
	if (device)
		TAILQ_INSERT_TAIL(&nodes->devices, device, link);
	return device;
}

/*
 * Finds the driver from its link, for when uevent could not be read. We must know it to tell
 * whether reading is safe, and readlink works even if our descriptors have run out.
 */
static void find_driver(const struct source *source, struct device *device)
{
	char path[PATH_MAX], target[PATH_MAX];
	ssize_t size;

	snprintf(path, sizeof(path), ".%s/driver", device->path);
	size = readlinkat(source->root_fd, path, target, sizeof(target));
	if (size > 0)
		device_set_driver(device, span_basename((struct span){ target, size }));
}

static int record_link(struct source *source, const char *path, UNUSED void *arg)
{
	source_link(source, "%s", path);
	return 0;
}

/* Records the link to the GPU, for a node that belongs to a display controller. */
static void describe_gpu(struct source *source, struct gpu_node node)
{
	const char *folder =
		driver_quirks_find(gpu_node_driver(&source->snapshot, node))->gpu_folder;
	char pattern[PATH_MAX];

	if (!folder)
		return;
	/* A device's name has a dot, as in 3d00000.gpu, and the folder's other entries have none.
	 */
	snprintf(pattern, sizeof(pattern), "%s*.*", folder);
	source_glob(source, pattern, record_link, NULL);
}

static int describe_node(struct nodes *nodes, struct node *node)
{
	struct gpu_node number = { major(node->rdev), minor(node->rdev) };
	struct node_path path = node_path(node->rdev);
	struct source *source = nodes->source;
	struct buffer folder = { 0 };
	struct device *device = NULL;
	struct span target;
	int r;

	source_link(source, "%s", path.text);
	source_link(source, "%s/device", path.text);
	source_describe(source, "%s/device/uevent", path.text);
	describe_gpu(source, number);
	if (!node->device &&
	    driver_quirks_find(gpu_node_driver(&source->snapshot, number))->has_product_name)
		source_describe(source, "%s/device/product_name", path.text);
	target = snapshot_data(&source->snapshot, RECORD_LINK, "%s", path.text);
	if (target.size)
		span_copy(span_basename(target), node->name, sizeof(node->name));

	r = gpu_node_device(&source->snapshot, number, &folder);
	if (r == -ENOENT)
		buffer_printf(&folder, "%s/device", path.text);
	if (r != -ENOMEM && !folder.failed)
		device = device_at(nodes, buffer_span(&folder));
	buffer_free(&folder);
	if (!device)
		return -ENOMEM;

	device_set_driver(device, gpu_node_driver(&source->snapshot, number));
	if (!device->driver[0])
		find_driver(source, device);
	nodes->has_restricted_device |= device->policy != READ_ALWAYS;
	if (node->device)
		node->device->users--;
	node->device = device;
	device->users++;
	return 0;
}

static struct node *node_numbered(struct nodes *nodes, dev_t rdev)
{
	for (size_t i = 0; i < nodes->count; i++)
		if (nodes->items[i].rdev == rdev)
			return &nodes->items[i];
	if (ARRAY_ADD(*nodes, (struct node){ .rdev = rdev }) < 0)
		return NULL;
	return &nodes->items[nodes->count - 1];
}

struct device *nodes_get_device(struct nodes *nodes, dev_t rdev)
{
	struct node *node = node_numbered(nodes, rdev);

	if (!node)
		return NULL;
	if (!node->device) {
		nodes->next_list_ns = 0;
		if (describe_node(nodes, node) < 0)
			return NULL;
	}
	node->device->users++;
	return node->device;
}

static bool parse_rdev(struct span name, dev_t *rdev)
{
	uint64_t major_number, minor_number;
	struct span head;

	if (!span_cut(&name, ':', &head) || span_to_u64(head, 10, &major_number) < 0 ||
	    !gpu_major_is_known(major_number) || span_to_u64(name, 10, &minor_number) < 0)
		return false;
	*rdev = makedev(major_number, minor_number);
	return true;
}

/* Marks the nodes that sysfs lists. After a negative errno, an unmarked node may still exist. */
static int mark_listed_nodes(struct nodes *nodes)
{
	int fd = source_open(nodes->source, O_RDONLY | O_DIRECTORY, "/sys/dev/char");
	const struct dirent *entry;
	DIR *folder;
	dev_t rdev;
	int r = 0;

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	folder = fdopendir(fd);
	if (!folder) {
		close(fd);
		return -ENOMEM;
	}
	while (!r && (entry = readdir(folder))) {
		struct node *node;

		if (!parse_rdev(span_of(entry->d_name), &rdev))
			continue;
		node = node_numbered(nodes, rdev);
		r = node ? describe_node(nodes, node) : -ENOMEM;
		if (!r)
			node->listed = node->device->present = true;
	}
	closedir(folder);
	return r;
}

static void drop_unlisted_nodes(struct nodes *nodes)
{
	size_t kept = 0;

	for (size_t i = 0; i < nodes->count; i++) {
		const struct node *node = &nodes->items[i];
		struct node_path path = node_path(node->rdev);
		char below[sizeof(path.text) + 1];

		if (node->listed) {
			nodes->items[kept++] = *node;
			continue;
		}
		snprintf(below, sizeof(below), "%s/", path.text);
		source_gone_below(nodes->source, below);
		source_gone(nodes->source, path.text);
		node->device->users--;
	}
	nodes->count = kept;
}

static int list_nodes(struct nodes *nodes)
{
	struct device *device, *next;
	int r;

	nodes->next_list_ns = nodes->source->t_ns + LIST_PERIOD_NS;
	for (size_t i = 0; i < nodes->count; i++)
		nodes->items[i].listed = false;
	TAILQ_FOREACH(device, &nodes->devices, link)
		device->present = false;
	r = mark_listed_nodes(nodes);
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	drop_unlisted_nodes(nodes);

	for (device = TAILQ_FIRST(&nodes->devices); device; device = next) {
		next = TAILQ_NEXT(device, link);
		if (!device->present)
			device_forget_sensors(device, nodes->source);
		if (!device->users) {
			TAILQ_REMOVE(&nodes->devices, device, link);
			device_free(device);
		}
	}
	return 0;
}

static int find_sensors(struct nodes *nodes)
{
	struct device *device;

	TAILQ_FOREACH(device, &nodes->devices, link)
		if (device_find_sensors(device, nodes->source) < 0)
			return -ENOMEM;
	return 0;
}

static int watch(struct nodes *nodes, const char *folder, uint32_t events)
{
	char path[PATH_MAX];
	int watch_id;

	snprintf(path, sizeof(path), "%s/dev/%s", nodes->source->options->root, folder);
	watch_id = inotify_add_watch(nodes->inotify_fd, path, events | IN_ONLYDIR);
	nodes->opens_unwatched |= watch_id < 0 && errno != ENOENT;
	return watch_id;
}

/*
 * inotify merges an event with the one before it if they are equal, so two opens in a row would
 * count as one. A second watch, on the node itself, puts a nameless event between them.
 */
static void keep_events_apart(const struct nodes *nodes, const char *folder)
{
	char path[PATH_MAX + sizeof(nodes->items->name)];

	for (size_t i = 0; i < nodes->count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, nodes->items[i].name);
		if (nodes->items[i].name[0])
			inotify_add_watch(nodes->inotify_fd, path,
					  IN_OPEN | IN_CLOSE | IN_DONT_FOLLOW);
	}
}

/* The folders' events are the ones that count, since they need no permission to open the nodes. */
static void watch_folders(struct nodes *nodes)
{
	nodes->opens_unwatched = false;
	nodes->dev_watch = watch(nodes, "", IN_CREATE | IN_MOVED_TO);
	for (size_t i = 0; i < COUNT_OF(node_folders); i++)
		watch(nodes, node_folders[i], NODE_EVENTS);
}

static void watch_nodes(const struct nodes *nodes)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(node_folders); i++) {
		snprintf(path, sizeof(path), "%s/dev/%s", nodes->source->options->root,
			 node_folders[i]);
		keep_events_apart(nodes, path);
	}
}

/* A folder that is watched already, as through a bind mount, keeps its watch and that one's id. */
void nodes_watch_folder(struct nodes *nodes, int fd)
{
	char path[32];
	int watch_id;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	watch_id = inotify_add_watch(nodes->inotify_fd, path, NODE_EVENTS | IN_ONLYDIR);
	if (watch_id > nodes->last_watch)
		keep_events_apart(nodes, path);
	nodes->last_watch = MAX(nodes->last_watch, watch_id);
}

/* Returns whether the set of nodes may have changed. */
static bool handle_event(struct nodes *nodes, const struct inotify_event *event)
{
	bool changed = false;

	if (event->wd == nodes->dev_watch && event->len) {
		for (size_t i = 0; i < COUNT_OF(node_folders); i++)
			changed |= !strcmp(event->name, node_folders[i]);
		return changed;
	}
	if (event->mask & IN_ISDIR || (!event->len && event->mask & (IN_OPEN | IN_CLOSE)))
		return false;
	/* If the queue of events overflowed, we take it that an open and a close were lost. */
	nodes->opens += !!(event->mask & (IN_OPEN | IN_Q_OVERFLOW));
	nodes->closes += !!(event->mask & (IN_CLOSE | IN_Q_OVERFLOW));
	if (!(event->mask & IN_OPEN))
		return !(event->mask & IN_CLOSE);
	nodes->opened = true;
	for (size_t i = 0; i < nodes->count; i++)
		if (event->len && !strcmp(event->name, nodes->items[i].name))
			device_note_activity(nodes->items[i].device, nodes->source);
	return false;
}

static bool read_events(struct nodes *nodes)
{
	_Alignas(struct inotify_event) char events[4096];
	bool changed = false;
	ssize_t size;

	/* A read that leaves half of the buffer free has emptied the queue. */
	do {
		size = read(nodes->inotify_fd, events, sizeof(events));
		for (ssize_t at = 0; at < size;) {
			const struct inotify_event *event = (const void *)(events + at);

			changed |= handle_event(nodes, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	} while (size > (ssize_t)sizeof(events) / 2);
	return changed;
}

int nodes_open(struct nodes *nodes, struct source *source)
{
	int r;

	nodes->source = source;
	TAILQ_INIT(&nodes->devices);
	nodes->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	source->wake_fd = MAX(nodes->inotify_fd, 0);
	watch_folders(nodes);
	r = list_nodes(nodes);
	watch_nodes(nodes);
	return r ?: find_sensors(nodes);
}

int nodes_start_frame(struct nodes *nodes)
{
	struct source *source = nodes->source;
	struct device *device;
	bool changed;
	int r = 0;

	nodes->opens = nodes->closes = 0;
	nodes->opened |= nodes->opens_unwatched && nodes->count;
	changed = nodes->inotify_fd >= 0 && read_events(nodes);
	if (changed) {
		watch_folders(nodes);
		nodes->opened = true; /* a new node may have been opened before we watched it */
	}
	if (changed || source->last || source->t_ns >= nodes->next_list_ns)
		r = list_nodes(nodes);
	if (changed)
		watch_nodes(nodes);
	TAILQ_FOREACH(device, &nodes->devices, link)
		device_start_frame(device, source);
	return r ?: find_sensors(nodes);
}

void nodes_end_frame(struct nodes *nodes)
{
	nodes->opened &= nodes->source->extra;
}

void nodes_read_sensors(struct nodes *nodes)
{
	struct device *device;

	TAILQ_FOREACH(device, &nodes->devices, link)
		device_read_sensors(device, nodes->source);
}

void nodes_free(struct nodes *nodes)
{
	struct device *device, *next;

	for (device = TAILQ_FIRST(&nodes->devices); device; device = next) {
		next = TAILQ_NEXT(device, link);
		device_free(device);
	}
	free(nodes->items);
	if (nodes->inotify_fd >= 0)
		close(nodes->inotify_fd);
}
