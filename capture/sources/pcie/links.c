#include "capture/sources/pcie/links.h"

#include "format/pcie/device.h"

#include <fcntl.h>
#include <linux/pci_regs.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_CAPABILITIES 48

static bool check_awake(struct source *source, int64_t address)
{
	source_describe(source, PCI_DEVICES "%s/power/runtime_status",
			pci_address_name(address).text);
	return pci_is_awake(&source->snapshot, address);
}

static bool read_config(int fd, unsigned offset, void *into, size_t size)
{
	return pread(fd, into, size, offset) == (ssize_t)size;
}

/*
 * Follows the list of capabilities, and reads nothing else, since some chips lock up at an
 * undefined offset. Returns the offset of the PCI Express capability, or 0. Only root can read
 * beyond the header, so for anyone else the first entry is a short read.
 */
static unsigned find_express_capability(int fd)
{
	uint8_t entry[2] = { 0 }; /* its id, and the offset of the next */

	if (!read_config(fd, PCI_CAPABILITY_LIST, &entry[1], 1))
		return 0;
	for (int i = 0; i < MAX_CAPABILITIES; i++) {
		unsigned offset = entry[1] & ~3U;

		if (offset < PCI_STD_HEADER_SIZEOF ||
		    !read_config(fd, offset, entry, sizeof(entry)))
			return 0;
		if (entry[0] == PCI_CAP_ID_EXP)
			return offset;
	}
	return 0;
}

static void record_express_capability(struct source *source, struct pci_name name)
{
	int fd = source_open(source, O_RDONLY, PCI_DEVICES "%s/config", name.text);
	char bytes[PCI_EXPRESS_RECORD_SIZE], path[96];
	unsigned offset;

	if (fd < 0)
		return;
	offset = find_express_capability(fd);
	snprintf(path, sizeof(path), PCI_DEVICES "%s/" PCI_EXPRESS_RECORD, name.text);
	if (offset && read_config(fd, offset, bytes, sizeof(bytes)))
		source_update(source, RECORD_FILE, path, (struct span){ bytes, sizeof(bytes) });
	close(fd);
}

static void describe_link(struct source *source, struct pci_name name, const char *which)
{
	source_describe(source, PCI_DEVICES "%s/%s_link_speed", name.text, which);
	source_describe(source, PCI_DEVICES "%s/%s_link_width", name.text, which);
}

static void read_end(struct source *source, int64_t address, bool is_lower)
{
	struct pci_name name = pci_address_name(address);

	describe_link(source, name, "current");
	/* If it fell asleep just now, its silence must not be taken for a dead link. */
	if (!pci_link_load(&source->snapshot, address, "current").width &&
	    !check_awake(source, address))
		return;
	if (pci_link_load(&source->snapshot, address, "max").width)
		return;
	describe_link(source, name, "max");
	if (is_lower && pci_link_load(&source->snapshot, address, "max").width)
		record_express_capability(source, name);
}

/*
 * To answer for a function's link, the kernel wakes the bridge above it, and the function itself if
 * its power is off. So a link that sleeps keeps its last reading.
 */
static void read_link(struct source *source, const struct pci_tree *tree,
		      const struct pci_function *device)
{
	const struct pci_function *port = pci_find(tree, device->parent);
	bool device_awake = check_awake(source, device->address);

	if (!check_awake(source, device->parent) ||
	    (port && port->parent != PCI_NONE && !check_awake(source, port->parent)))
		return;
	if (device_awake)
		read_end(source, device->address, true);
	read_end(source, device->parent, false);
}

void links_read(struct source *source, const struct pci_tree *tree)
{
	for (size_t i = 0; i < tree->functions.count; i++)
		if (tree->functions.items[i].ends_link)
			read_link(source, tree, &tree->functions.items[i]);
}

static bool runs_slow(const struct snapshot *snapshot, const struct pci_function *device)
{
	struct pci_link now = pci_link_load(snapshot, device->address, "current");
	struct pci_link best = pci_link_common(pci_link_load(snapshot, device->address, "max"),
					       pci_link_load(snapshot, device->parent, "max"));

	return now.width && pci_link_bytes_per_s(now) < pci_link_bytes_per_s(best) &&
	       pci_is_awake(snapshot, device->address);
}

void links_read_slow(struct source *source, const struct pci_tree *tree)
{
	for (size_t i = 0; i < tree->functions.count; i++) {
		const struct pci_function *f = &tree->functions.items[i];

		if (f->ends_link && (pci_is_gpu(f) || f->in_card) &&
		    runs_slow(&source->snapshot, f))
			read_link(source, tree, f);
	}
}

void links_read_line_rates(struct source *source, const struct pci_tree *tree)
{
	for (size_t i = 0; i < tree->functions.count; i++) {
		int64_t address = tree->functions.items[i].address;

		/* A virtual function has no port of its own. */
		if (pci_physical_function(&source->snapshot, address) != address)
			continue;
		for (struct pci_child child = { 0 };
		     pci_next_child(&source->snapshot, address, &child);)
			if (pci_line_rate_file(&child) &&
			    !pci_child_repeats(&source->snapshot, &child) &&
			    check_awake(source, address))
				source_describe(source, "%.*s/%s", SPAN_ARGS(child.path),
						pci_line_rate_file(&child));
	}
}
