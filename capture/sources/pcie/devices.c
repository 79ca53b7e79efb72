#include "capture/sources/pcie/devices.h"

#include "capture/sources/pcie/children.h"
#include "format/pcie/device.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct known_function {
	int64_t address;
	unsigned generation; /* of the last scan that saw it */
};

struct address_list {
	ARRAY(int64_t);
};

struct directory {
	char path[64]; /* with a '/' at its end */
};

static struct directory directory_of(int64_t address)
{
	struct directory directory;

	snprintf(directory.path, sizeof(directory.path), PCI_DEVICES "%s/",
		 pci_address_name(address).text);
	return directory;
}

static void forget_function(struct source *source, int64_t address)
{
	struct directory directory = directory_of(address);

	source_gone_below(source, directory.path);
	directory.path[strlen(directory.path) - 1] = '\0';
	source_gone(source, directory.path);
}

/* Reads without recording, into a snapshot of the caller's. */
static void read_unrecorded(struct source *source, struct snapshot *into, unsigned kind,
			    const char *path)
{
	struct buffer data = { 0 };
	int fd = kind == RECORD_FILE ? source_open(source, O_RDONLY, "%s", path) : -1;
	char target[PATH_MAX];
	ssize_t size;

	if (fd >= 0) {
		read_whole(fd, &data);
		close(fd);
	} else if ((size = readlinkat(source->root_fd, path + 1, target, sizeof(target))) > 0) {
		buffer_add(&data, target, size);
	}
	snapshot_apply(into, &(struct record){ kind, path, buffer_span(&data) }, NULL);
	buffer_free(&data);
}

/* These come from the kernel's memory, so reading them wakes nothing. */
static const char *const identity_files[] = { "vendor", "device", "class", "numa_node" };

/*
 * A Xeon has hundreds of functions that are only the processor's own registers. We record those
 * only if they come first on their bus, which is enough to show that the bus exists, and on which
 * NUMA node.
 */
static bool is_needless(struct source *source, int64_t address)
{
	struct pci_name name = pci_address_name(address);
	struct snapshot unrecorded = { 0 };
	struct pci_function function;
	char path[PATH_MAX];
	bool needless;

	snprintf(path, sizeof(path), PCI_DEVICES "%s:", pci_bus_name(address).text);
	if (!snapshot_next(&source->snapshot, path, NULL))
		return false;
	snprintf(path, sizeof(path), PCI_DEVICES "%s", name.text);
	read_unrecorded(source, &unrecorded, RECORD_LINK, path);
	for (size_t i = 0; i < COUNT_OF(identity_files); i++) {
		snprintf(path, sizeof(path), PCI_DEVICES "%s/%s", name.text, identity_files[i]);
		read_unrecorded(source, &unrecorded, RECORD_FILE, path);
	}
	needless = pci_function_load(&function, &unrecorded, address) &&
		   function.role == PCI_REGISTERS;
	snapshot_free(&unrecorded);
	return needless;
}

static int add_function(struct device_list *list, struct source *source, int64_t address)
{
	struct known_function *known = malloc(sizeof(*known));
	struct pci_name name = pci_address_name(address);

	if (!known)
		return -ENOMEM;
	*known = (struct known_function){ address, list->generation };
	if (map_put(&list->known, MAP_KEY(known->address), known) < 0) {
		free(known);
		return -ENOMEM;
	}
	if (is_needless(source, address))
		return 0;
	source_link(source, PCI_DEVICES "%s", name.text);
	source_link(source, PCI_DEVICES "%s/physfn", name.text);
	for (size_t i = 0; i < COUNT_OF(identity_files); i++)
		source_describe(source, PCI_DEVICES "%s/%s", name.text, identity_files[i]);
	return 0;
}

static int compare_addresses(const void *left, const void *right)
{
	const int64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Lists the functions that are new or gone, in order. */
static int find_changes(struct device_list *list, DIR *directory, struct address_list *changes)
{
	struct known_function *known;
	const struct dirent *item;
	size_t cursor = 0;
	int r = 0;

	list->generation++;
	while (!r && (item = readdir(directory))) {
		int64_t address = pci_parse_address(span_of(item->d_name));

		known = map_get(&list->known, MAP_KEY(address));
		if (known)
			known->generation = list->generation;
		else if (address != PCI_NONE)
			r = ARRAY_ADD(*changes, address);
	}
	while (!r && (known = map_next(&list->known, &cursor)))
		if (known->generation != list->generation)
			r = ARRAY_ADD(*changes, known->address);
	if (changes->count)
		qsort(changes->items, changes->count, sizeof(*changes->items), compare_addresses);
	return r;
}

int devices_scan(struct device_list *list, struct source *source)
{
	int fd = source_open(source, O_RDONLY | O_DIRECTORY, PCI_DEVICES);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	struct address_list changes = { 0 };
	int r;

	if (!directory) {
		if (fd >= 0)
			close(fd);
		return 0;
	}
	r = find_changes(list, directory, &changes);
	closedir(directory);
	for (size_t i = 0; !r && i < changes.count; i++) {
		struct known_function *gone = map_remove(&list->known, MAP_KEY(changes.items[i]));

		if (gone)
			forget_function(source, gone->address);
		else
			r = add_function(list, source, changes.items[i]);
		free(gone);
	}
	free(changes.items);
	return r < 0 ? r : changes.count > 0;
}

int devices_poll(struct device_list *list, struct source *source)
{
	int fd = source_open(source, O_RDONLY, "/sys/kernel/uevent_seqnum");
	uint64_t before = list->uevents;
	char text[32];
	ssize_t size;

	if (fd < 0)
		return 0;
	size = read(fd, text, sizeof(text));
	close(fd);
	span_to_u64((struct span){ text, MAX(size, 0) }, 10, &list->uevents);
	return list->uevents == before ? 0 : devices_scan(list, source);
}

void devices_free(struct device_list *list)
{
	map_free(&list->known, free);
}

static int describe_file(struct source *source, const char *path, void *arg UNUSED)
{
	source_describe(source, "%s", path);
	return 0;
}

static void forget_missing(struct source *source, const char *prefix, unsigned kind)
{
	char name[RECORD_MAX_NAME + 2] = "";
	const struct entry *entry;

	while ((entry = snapshot_next(&source->snapshot, prefix, *name ? name : NULL))) {
		size_t size = strlen(entry->name);

		memcpy(name, entry->name, size + 1);
		if (entry->kind != kind || !faccessat(source->root_fd, name + 1, F_OK, 0))
			continue;
		source_gone(source, name);
		memcpy(name + size, "/", 2);
		source_gone_below(source, name);
		name[size] = '\0';
	}
}

static void record_function_names(struct source *source, int64_t address)
{
	struct directory directory = directory_of(address);

	source_link(source, "%sdriver", directory.path);
	forget_missing(source, directory.path, RECORD_NOTE);
	children_find(source, address);
}

void devices_record_names(struct source *source, const struct pci_tree *tree)
{
	forget_missing(source, PCI_SLOTS, RECORD_FILE);
	source_glob(source, PCI_SLOTS "*/address", describe_file, NULL);
	for (size_t i = 0; i < tree->functions.count; i++)
		if (tree->functions.items[i].role == PCI_ENDPOINT)
			record_function_names(source, tree->functions.items[i].address);
}
