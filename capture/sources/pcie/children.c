#include "capture/sources/pcie/children.h"

#include "format/pcie/children.h"
#include "format/pcie/device.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Enough for a disk behind a chain of ten SAS expanders. */
#define MAX_DEPTH 28

static void record_child(struct source *source, const char *path, const struct pci_child *child)
{
	const struct pci_child_kind *kind = &pci_child_kinds[child->basis];

	if (!source_update(source, RECORD_NOTE, path, span_of("")))
		return;
	for (size_t i = 0; i < COUNT_OF(kind->traits) && kind->traits[i]; i++)
		source_describe(source, "%s/%s", path, kind->traits[i]);
}

/* Symlinks such as "driver" and "virtfn0" lead out of the function, so they are not followed. */
static int is_folder(const struct dirent *item)
{
	return item->d_type == DT_DIR || item->d_type == DT_UNKNOWN;
}

static void search(struct source *source, const char *folder, int depth)
{
	int fd = source_open(source, O_RDONLY | O_DIRECTORY, "%s", folder);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *item;

	if (!directory) {
		if (fd >= 0)
			close(fd);
		return;
	}
	while ((item = readdir(directory))) {
		char path[RECORD_MAX_NAME / 2];
		struct pci_child child;

		if (!is_folder(item) || !strcmp(item->d_name, ".") || !strcmp(item->d_name, "..") ||
		    snprintf(path, sizeof(path), "%s/%s", folder, item->d_name) >=
			    (int)sizeof(path))
			continue;
		if (pci_child_parse(span_of(path), &child))
			record_child(source, path, &child);
		else if (depth < MAX_DEPTH && pci_leads_to_child(path))
			search(source, path, depth + 1);
	}
	closedir(directory);
}

void children_find(struct source *source, int64_t address)
{
	char folder[64];

	snprintf(folder, sizeof(folder), PCI_DEVICES "%s", pci_address_name(address).text);
	search(source, folder, 0);
}

/* A disk's counts are in the kernel's memory. Some network drivers fetch theirs from the card. */
static bool may_read(struct source *source, const struct pci_child *child)
{
	if (child->basis == PCI_BLOCK)
		return true;
	if (pci_child_repeats(&source->snapshot, child))
		return false;
	source_describe(source, PCI_DEVICES "%s/power/runtime_status",
			pci_address_name(child->address).text);
	return pci_is_awake(&source->snapshot, child->address);
}

static void read_function(struct source *source, int64_t address)
{
	for (struct pci_child child = { 0 }; pci_next_child(&source->snapshot, address, &child);) {
		const struct pci_child_kind *kind = &pci_child_kinds[child.basis];

		if (!may_read(source, &child))
			continue;
		for (size_t i = 0; i < COUNT_OF(kind->counters) && kind->counters[i]; i++)
			source_read(source, "%.*s/%s", SPAN_ARGS(child.path), kind->counters[i]);
	}
}

void children_read_bytes(struct source *source, const struct pci_tree *tree)
{
	for (size_t i = 0; i < tree->functions.count; i++)
		if (tree->functions.items[i].role == PCI_ENDPOINT)
			read_function(source, tree->functions.items[i].address);
}

bool children_help_to_map(const struct pcie_machine *machine)
{
	if (!machine->units.count || !machine->units.items[0].family->stacks)
		return false;
	for (size_t i = 0; i < machine->tree.functions.count; i++) {
		const struct pci_function *f = &machine->tree.functions.items[i];
		const struct pcie_unit *stack = pcie_unit_above(machine, f->root_bus, f->root_port);

		if (f->role == PCI_ENDPOINT && (!stack || stack->mapping == PCIE_MAPPED_BY_RANK))
			return true;
	}
	return false;
}
