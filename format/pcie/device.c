#include "format/pcie/device.h"

#include "format/pcie/children.h"

#include <errno.h>
#include <stdio.h>

#define MAX_CHILDREN_NAMED 8
#define MAX_LABELS 32
#define MAX_BRIDGE_DEPTH 64

/* The first row that matches a class names it. */
static const struct {
	int class, mask;
	const char *name;
} class_names[] = {
	{ 0x010800, 0xffff00, "nvme" },	       { 0x010000, 0xff0000, "storage" },
	{ 0x020000, 0xff0000, "network" },     { 0x030000, 0xff0000, "gpu" },
	{ 0x040000, 0xff0000, "media" },       { 0x0b4000, 0xffff00, "accelerator" },
	{ 0x120000, 0xff0000, "accelerator" }, { 0x0c0300, 0xffff00, "usb" },
	{ 0x000000, 0x000000, "device" },
};

bool pci_is_awake(const struct snapshot *snapshot, int64_t address)
{
	struct span status =
		snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/power/runtime_status",
			      pci_address_name(address).text);

	/* Without runtime power management the file is absent, or says "unsupported". */
	return !status.data || span_is(span_trim(status), "active") ||
	       span_is(span_trim(status), "unsupported");
}

struct span pci_driver(const struct snapshot *snapshot, int64_t address)
{
	struct span target = snapshot_data(snapshot, RECORD_LINK, PCI_DEVICES "%s/driver",
					   pci_address_name(address).text);

	return target.data ? span_basename(target) : target;
}

int64_t pci_physical_function(const struct snapshot *snapshot, int64_t address)
{
	struct span target = snapshot_data(snapshot, RECORD_LINK, PCI_DEVICES "%s/physfn",
					   pci_address_name(address).text);
	int64_t physical = target.data ? pci_parse_address(span_basename(target)) : PCI_NONE;

	return physical == PCI_NONE ? address : physical;
}

/*
 * With NVMe multipath, the disk below a controller has a hidden name such as nvme0c1n2. Users know
 * that disk as nvme0n2, so the controller's part is dropped.
 */
static void add_child_name(struct buffer *out, const char *path)
{
	struct span name = span_basename(span_of(path));
	const char *controller = strstr(path, "/nvme/") ? strchr(name.data, 'c') : NULL;

	if (controller && strchr(controller, 'n'))
		buffer_printf(out, "%.*s%s", (int)(controller - name.data), name.data,
			      strchr(controller, 'n'));
	else
		buffer_add(out, name.data, name.size);
}

/* Returns false if it has no children. A disk shelf's list is cut short with "...". */
static bool add_child_names(struct buffer *out, const struct snapshot *snapshot, int64_t address)
{
	struct pci_child child = { 0 };
	struct span rdma = { 0 };
	size_t names = 0;

	while (names <= MAX_CHILDREN_NAMED && pci_next_child(snapshot, address, &child)) {
		if (child.basis == PCI_RDMA) {
			rdma = child.name;
			continue;
		}
		if (names++)
			buffer_add(out, ",", 1);
		if (names > MAX_CHILDREN_NAMED)
			buffer_add(out, "...", 3);
		else
			add_child_name(out, child.path.data);
	}
	if (!names && rdma.size)
		buffer_add(out, rdma.data, rdma.size);
	return names || rdma.size;
}

static bool shares_driver(const struct snapshot *snapshot, int64_t address, struct span driver)
{
	char after[64] = PCI_DEVICES;
	const struct entry *entry;

	while ((entry = snapshot_next(snapshot, PCI_DEVICES, after))) {
		const char *name = entry->name + strlen(PCI_DEVICES);
		struct span folder = { name, strcspn(name, "/") };
		int64_t other = pci_parse_address(folder);

		if (other != PCI_NONE && other != address &&
		    span_equal(pci_driver(snapshot, other), driver))
			return true;
		/* '0' follows '/', so this skips the rest of that function's files. */
		snprintf(after, sizeof(after), PCI_DEVICES "%.*s0", SPAN_ARGS(folder));
		if (strcmp(after, entry->name) <= 0)
			break;
	}
	return false;
}

void pci_label(struct buffer *out, const struct snapshot *snapshot,
	       const struct pci_function *function)
{
	struct pci_name address = pci_address_name(function->address);
	struct span driver = pci_driver(snapshot, function->address);
	size_t row = 0;

	if (add_child_names(out, snapshot, function->address))
		return;
	if (driver.size) {
		buffer_add(out, driver.data, driver.size);
		if (pci_is_gpu(function) && shares_driver(snapshot, function->address, driver))
			buffer_printf(out, " %s", address.text);
		return;
	}
	while ((function->class & class_names[row].mask) != class_names[row].class)
		row++;
	buffer_printf(out, "%s %s", class_names[row].name, address.text);
}

static bool lists(struct span list, struct span label)
{
	struct span item;

	while (span_next(&list, ',', &item))
		if (span_equal(item, label))
			return true;
	return false;
}

void pci_labels(struct buffer *out, const struct snapshot *snapshot, struct pci_range run)
{
	struct buffer label = { 0 };
	size_t count = 0;

	for (const struct pci_function *f = run.begin; f != run.end && count <= MAX_LABELS; f++) {
		if (f->role != PCI_ENDPOINT)
			continue;
		buffer_clear(&label);
		pci_label(&label, snapshot, f);
		out->failed |= label.failed;
		if (lists(buffer_span(out), buffer_span(&label)))
			continue;
		buffer_printf(out, "%s%s", count ? "," : "",
			      count < MAX_LABELS ? buffer_text(&label) : "...");
		count++;
	}
	buffer_free(&label);
}

int pci_slots_load(struct pci_slots *slots, const struct snapshot *snapshot)
{
	struct entry *entry;

	snapshot_each(entry, snapshot, PCI_SLOTS)
		if (entry->kind == RECORD_FILE &&
		    map_put(&slots->by_device, span_trim(buffer_span(&entry->data)), entry) < 0)
			return -ENOMEM;
	return 0;
}

struct span pci_slot(const struct pci_slots *slots, const struct pci_tree *tree,
		     const struct pci_function *function)
{
	for (int depth = 0; function && depth < MAX_BRIDGE_DEPTH; depth++) {
		struct pci_name address = pci_address_name(function->address);
		/* A slot's address file leaves out the function: "0000:21:00". */
		struct span device = { address.text, strlen(address.text) - 2 };
		const struct entry *entry = map_get(&slots->by_device, device);

		if (entry) {
			const char *name = entry->name + strlen(PCI_SLOTS);

			return (struct span){ name, strcspn(name, "/") };
		}
		function = pci_find(tree, function->parent);
	}
	return (struct span){ 0 };
}

void pci_slots_free(struct pci_slots *slots)
{
	map_free(&slots->by_device, NULL);
}
