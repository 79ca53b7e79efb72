#include "format/pcie/topology.h"

#include <errno.h>
#include <stdlib.h>

#define VENDOR_INTEL 0x8086
#define VENDOR_ATI 0x1002
#define VENDOR_AMD 0x1022
#define VEGA10_UPSTREAM_PORT 0x1470

/* Intel functions on a root bus whose PCI class would give them the wrong role. */
static const struct {
	int device;
	enum pci_role role;
} intel_roles[] = {
	{ 0x2021, PCI_ENDPOINT }, /* I/OAT DMA engine: Skylake */
	{ 0x0b00, PCI_ENDPOINT }, /* the same: Ice Lake, Snow Ridge */
	{ 0x0b25, PCI_ENDPOINT }, /* Data Streaming Accelerator */
	{ 0x11fb, PCI_ENDPOINT }, /* the same: Granite Rapids D */
	{ 0x0cfe, PCI_ENDPOINT }, /* In-Memory Analytics Accelerator */
	{ 0x201d, PCI_BRIDGE },	  /* VMD, which calls itself a RAID controller: Skylake */
	{ 0x28c0, PCI_BRIDGE },	  /* the same: Ice Lake and later */
};

static enum pci_role role_of(const struct pci_function *function)
{
	int kind = function->class < 0 ? -1 : function->class >> 8;
	bool intel = function->vendor == VENDOR_INTEL;

	if (kind == 0x0604 || kind == 0x0609)
		return PCI_BRIDGE;
	if (function->parent != PCI_NONE)
		return PCI_ENDPOINT;
	for (size_t i = 0; intel && i < COUNT_OF(intel_roles); i++)
		if (intel_roles[i].device == function->device)
			return intel_roles[i].role;
	/* Host bridges, interrupt controllers, IOMMUs, event collectors, PMUs, instrumentation. */
	if (kind == 0x0600 || kind == 0x0800 || kind == 0x0806 || kind == 0x0807 ||
	    kind == 0x1101 || kind == 0x1300)
		return PCI_REGISTERS;
	return intel && kind == 0x0880 ? PCI_REGISTERS : PCI_ENDPOINT;
}

/*
 * Finds a function's root bus, root port and parent in its sysfs path. Behind VMD the path names
 * two buses, as in pci0000:17/0000:17:05.5/pci10000:00/10000:00:03.0/10000:02:00.0. The first is
 * the real root bus, and the root port is the bridge on the second.
 */
static void read_path(struct pci_function *function, struct span path)
{
	struct span part;

	while (span_next(&path, '/', &part)) {
		int64_t number;

		if (span_eat(&part, "pci")) {
			number = pci_parse_bus(part);
			if (number == PCI_NONE)
				continue;
			if (function->root_bus == PCI_NONE)
				function->root_bus = number;
			function->root_port = function->parent = PCI_NONE;
			function->depth = 0;
			continue;
		}
		number = pci_parse_address(part);
		if (number == PCI_NONE || number == function->address)
			continue;
		if (function->root_port == PCI_NONE)
			function->root_port = number;
		function->parent = number;
		function->depth++;
	}
}

static int attribute(const struct snapshot *snapshot, const char *address, const char *name)
{
	struct span text = snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/%s", address, name);
	uint64_t value;

	return !text.data || span_to_u64(text, 0, &value) < 0 || value > 0xffffff ? -1 : (int)value;
}

bool pci_function_load(struct pci_function *function, const struct snapshot *snapshot,
		       int64_t address)
{
	struct pci_name name = pci_address_name(address);
	struct span path = snapshot_data(snapshot, RECORD_LINK, PCI_DEVICES "%s", name.text);

	*function = (struct pci_function){ address, PCI_NONE, PCI_NONE, PCI_NONE,
					   .link_port = PCI_NONE };
	if (!path.data)
		return false;
	read_path(function, path);
	function->vendor = attribute(snapshot, name.text, "vendor");
	function->device = attribute(snapshot, name.text, "device");
	function->class = attribute(snapshot, name.text, "class");
	function->numa_node = attribute(snapshot, name.text, "numa_node");
	function->role = role_of(function);
	return function->root_bus != PCI_NONE;
}

static int compare_functions(const void *left, const void *right)
{
	const struct pci_function *a = left, *b = right;

	if (a->root_bus != b->root_bus)
		return a->root_bus < b->root_bus ? -1 : 1;
	if (a->root_port != b->root_port)
		return a->root_port < b->root_port ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

/* The bridge above a function. NULL also if the recorded paths contradict each other. */
static struct pci_function *parent_of(const struct pci_tree *tree,
				      const struct pci_function *function)
{
	struct pci_function *parent =
		function ? map_get(&tree->by_address, MAP_KEY(function->parent)) : NULL;

	return parent && parent->depth == function->depth - 1 ? parent : NULL;
}

static bool is_of_same_maker(const struct pci_function *gpu, const struct pci_function *bridge)
{
	if (gpu->vendor == VENDOR_ATI)
		return bridge->vendor == VENDOR_ATI ||
		       (bridge->vendor == VENDOR_AMD && bridge->device == VEGA10_UPSTREAM_PORT);
	return gpu->vendor == VENDOR_INTEL && bridge->vendor == VENDOR_INTEL;
}

/*
 * Radeon and Arc cards hold a switch of their maker's, with nothing behind it but the GPU and the
 * card's audio.
 */
static void mark_card_switch(const struct pci_tree *tree, const struct pci_function *gpu)
{
	struct pci_function *upstream = parent_of(tree, parent_of(tree, gpu));
	struct pci_range below = pci_below_port(tree, gpu->root_port);

	if (!upstream || upstream->depth % 2 == 0 || !is_of_same_maker(gpu, upstream))
		return;
	for (const struct pci_function *f = below.begin; f != below.end; f++)
		if (f->parent != gpu->parent && f->class / 0x10000 != 0x04 &&
		    parent_of(tree, parent_of(tree, f)) == upstream)
			return;
	upstream->in_card = true;
}

/*
 * Going down from a root port, links alternate with the buses inside switches. So the bus of a
 * function at an odd depth is a link.
 */
static int64_t link_port_of(const struct pci_tree *tree, const struct pci_function *function)
{
	for (; function; function = parent_of(tree, function)) {
		const struct pci_function *upstream = parent_of(tree, parent_of(tree, function));

		if (function->depth % 2 && !(upstream && upstream->in_card))
			return function->parent;
	}
	return PCI_NONE;
}

static int find_links(struct pci_tree *tree)
{
	struct map ended = { 0 };
	int r = 0;

	for (size_t i = 0; i < tree->functions.count; i++)
		if (pci_is_gpu(&tree->functions.items[i]))
			mark_card_switch(tree, &tree->functions.items[i]);
	for (size_t i = 0; !r && i < tree->functions.count; i++) {
		struct pci_function *f = &tree->functions.items[i];

		f->link_port = link_port_of(tree, f);
		f->ends_link = f->link_port != PCI_NONE && f->link_port == f->parent &&
			       !map_get(&ended, MAP_KEY(f->parent));
		if (f->ends_link)
			r = map_put(&ended, MAP_KEY(f->parent), f);
	}
	map_free(&ended, NULL);
	return r;
}

int pci_tree_load(struct pci_tree *tree, const struct snapshot *snapshot)
{
	const struct entry *entry;

	snapshot_each(entry, snapshot, PCI_DEVICES) {
		const char *name = entry->name + strlen(PCI_DEVICES);
		int64_t address = strchr(name, '/') ? PCI_NONE : pci_parse_address(span_of(name));
		struct pci_function function;

		if (address == PCI_NONE || strcmp(name, pci_address_name(address).text))
			continue;
		if (pci_function_load(&function, snapshot, address) &&
		    ARRAY_ADD(tree->functions, function) < 0)
			return -ENOMEM;
	}
	if (tree->functions.count)
		qsort(tree->functions.items, tree->functions.count, sizeof(*tree->functions.items),
		      compare_functions);
	for (size_t i = 0; i < tree->functions.count; i++) {
		struct pci_function *function = &tree->functions.items[i];

		if (map_put(&tree->by_address, MAP_KEY(function->address), function) < 0)
			return -ENOMEM;
	}
	return find_links(tree);
}

void pci_tree_free(struct pci_tree *tree)
{
	map_free(&tree->by_address, NULL);
	free(tree->functions.items);
	*tree = (struct pci_tree){ 0 };
}

const struct pci_function *pci_find(const struct pci_tree *tree, int64_t address)
{
	return map_get(&tree->by_address, MAP_KEY(address));
}

/* The first function that sorts at or after this root bus and root port. */
static const struct pci_function *seek(const struct pci_tree *tree, int64_t bus, int64_t port)
{
	struct pci_function wanted = { PCI_NONE, bus, port };
	size_t low = 0, high = tree->functions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_functions(&tree->functions.items[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return tree->functions.count ? &tree->functions.items[low] : NULL;
}

struct pci_range pci_all(const struct pci_tree *tree)
{
	return (struct pci_range){ seek(tree, PCI_NONE, PCI_NONE),
				   seek(tree, INT64_MAX, PCI_NONE) };
}

struct pci_range pci_below_bus(const struct pci_tree *tree, int64_t root_bus)
{
	return (struct pci_range){ seek(tree, root_bus, PCI_NONE),
				   seek(tree, root_bus, INT64_MAX) };
}

struct pci_range pci_below_port(const struct pci_tree *tree, int64_t root_port)
{
	const struct pci_function *port = pci_find(tree, root_port);

	if (!port)
		return (struct pci_range){ 0 };
	return (struct pci_range){ seek(tree, port->root_bus, root_port),
				   seek(tree, port->root_bus, root_port + 1) };
}

bool pci_next_port(struct pci_range *rest, struct pci_range *below)
{
	while (rest->begin != rest->end && rest->begin->root_port == PCI_NONE)
		rest->begin++;
	below->begin = rest->begin;
	while (rest->begin != rest->end && rest->begin->root_port == below->begin->root_port)
		rest->begin++;
	below->end = rest->begin;
	return below->begin != below->end;
}

size_t pci_endpoints(struct pci_range run, int64_t *only)
{
	size_t count = 0;

	*only = PCI_NONE;
	for (const struct pci_function *f = run.begin; f != run.end; f++)
		if (f->role == PCI_ENDPOINT)
			*only = count++ ? PCI_NONE : f->address;
	return count;
}

int64_t pci_only_port(struct pci_range bus)
{
	struct pci_range first, second;

	if (pci_has_integrated(bus) || !pci_next_port(&bus, &first) || pci_next_port(&bus, &second))
		return PCI_NONE;
	return first.begin->root_port;
}

bool pci_has_integrated(struct pci_range bus)
{
	for (const struct pci_function *f = bus.begin; f != bus.end; f++)
		if (f->role == PCI_ENDPOINT && f->root_port == PCI_NONE)
			return true;
	return false;
}

int pci_numa_node(struct pci_range run)
{
	for (const struct pci_function *f = run.begin; f != run.end; f++)
		if (f->numa_node >= 0)
			return f->numa_node;
	return -1;
}
