#include "format/gpu/node.h"

#include "format/gpu/driver_quirks.h"

#include <errno.h>
#include <limits.h>

#define NODE_PATH "/sys/dev/char/%u:%u"

bool gpu_node_parse_name(struct span name, struct gpu_node *node)
{
	struct span head;
	uint64_t major, minor;

	if (!span_cut(&name, ':', &head) || span_to_u64(head, 10, &major) < 0 ||
	    span_to_u64(name, 10, &minor) < 0 || major > UINT_MAX || minor > UINT_MAX)
		return false;
	*node = (struct gpu_node){ (unsigned)major, (unsigned)minor };
	return true;
}

bool gpu_node_parse(struct span note, struct gpu_node *node)
{
	struct span name;

	return span_field(note, "rdev", &name) && gpu_node_parse_name(name, node);
}

static void leave_folder(struct buffer *path)
{
	size_t size = path->size - span_basename(buffer_span(path)).size;

	if (size)
		buffer_resize(path, size - 1);
}

/*
 * Changes the folder @path to the @target of a link that lies in it. No link in sysfs leads through
 * another link, so ".." can be resolved on the text alone.
 */
static void follow(struct buffer *path, struct span target)
{
	struct span part;

	target = span_trim(target);
	if (span_eat(&target, "/") && path->size)
		buffer_resize(path, 0);
	while (span_next(&target, '/', &part)) {
		if (span_is(part, ".."))
			leave_folder(path);
		else if (part.size && !span_is(part, "."))
			buffer_printf(path, "/%.*s", SPAN_ARGS(part));
	}
}

int gpu_node_device(const struct snapshot *snapshot, struct gpu_node node, struct buffer *path)
{
	struct span folder =
		snapshot_data(snapshot, RECORD_LINK, NODE_PATH, node.major, node.minor);
	struct span device =
		snapshot_data(snapshot, RECORD_LINK, NODE_PATH "/device", node.major, node.minor);
	const char *gpu_folder = driver_quirks_find(gpu_node_driver(snapshot, node))->gpu_folder;
	const struct entry *gpu = gpu_folder ? snapshot_next(snapshot, gpu_folder, NULL) : NULL;

	if (!device.data)
		return -ENOENT;
	buffer_clear(path);
	buffer_printf(path, NODE_PATH, node.major, node.minor);
	if (folder.data) {
		leave_folder(path);
		follow(path, folder);
	}
	follow(path, device);
	if (gpu && gpu->kind == RECORD_LINK) {
		follow(path, span_of(gpu_folder));
		follow(path, buffer_span(&gpu->data));
	}
	if (path->failed)
		return -ENOMEM;
	return path->size ? 0 : -ENOENT;
}

struct span gpu_node_uevent(const struct snapshot *snapshot, struct gpu_node node, const char *key)
{
	struct span line, uevent = snapshot_data(snapshot, RECORD_FILE, NODE_PATH "/device/uevent",
						 node.major, node.minor);

	while (uevent.size && span_next_line(&uevent, &line))
		if (span_eat(&line, key))
			return line;
	return span_of("");
}

struct span gpu_node_driver(const struct snapshot *snapshot, struct gpu_node node)
{
	return gpu_node_uevent(snapshot, node, "DRIVER=");
}
