#include "format/pcie/children.h"

#include "format/pcie/device.h"

#include <fnmatch.h>
#include <stdio.h>

#define SECTOR_BYTES 512
#define RDMA_WORD_BYTES 4
#define ARPHRD_INFINIBAND "32"

const struct pci_child_kind pci_child_kinds[PCI_BASES] = {
	[PCI_BLOCK] = { "block", { "stat" } },
	[PCI_NET] = { "net",
		      { "statistics/rx_bytes", "statistics/tx_bytes" },
		      { "type", "phys_port_name" } },
	[PCI_RDMA] = { "rdma", { "counters/port_rcv_data", "counters/port_xmit_data" } },
};

/* The folders on the way to a child. SAS expanders can be chained, so the depth varies. */
static const char *const leading_folders[] = {
	"block",      "net",	      "infiniband", "ports",	    "nvme",
	"nvme[0-9]*", "virtio[0-9]*", "ata[0-9]*",  "host[0-9]*",   "port-*",
	"expander-*", "end_device-*", "rport-*",    "target[0-9]*", "[0-9]*:*:*:*",
};

/* Removes the last part of a path and returns it. */
static struct span take_last(struct span *path)
{
	struct span last = span_basename(*path);

	path->size -= MIN(last.size + 1, path->size);
	return last;
}

bool pci_leads_to_child(const char *path)
{
	struct span rest = span_of(path);
	const char *name = take_last(&rest).data;

	for (size_t i = 0; i < COUNT_OF(leading_folders); i++)
		if (!fnmatch(leading_folders[i], name, 0))
			return true;
	return span_is(take_last(&rest), "infiniband");
}

bool pci_child_parse(struct span path, struct pci_child *child)
{
	struct span rest = path, address, name, parent, above;

	if (!span_eat(&rest, PCI_DEVICES) || !span_cut(&rest, '/', &address))
		return false;
	name = take_last(&rest);
	parent = take_last(&rest);
	above = take_last(&rest);
	*child = (struct pci_child){ pci_parse_address(address), PCI_BASES, path, name };
	if (span_is(parent, "net")) {
		child->basis = PCI_NET;
	} else if (span_is(parent, "block") ||
		   (span_is(above, "nvme") && !rest.size && span_eat(&name, "nvme"))) {
		child->basis = PCI_BLOCK;
	} else if (span_is(parent, "ports") && span_is(rest, "infiniband")) {
		child->basis = PCI_RDMA;
		child->name = above;
	}
	return child->basis != PCI_BASES && child->address != PCI_NONE && child->name.size;
}

bool pci_next_child(const struct snapshot *snapshot, int64_t address, struct pci_child *child)
{
	const char *after = child->path.data;
	const struct entry *entry;
	char prefix[64];

	snprintf(prefix, sizeof(prefix), PCI_DEVICES "%s/", pci_address_name(address).text);
	for (; (entry = snapshot_next(snapshot, prefix, after)); after = entry->name)
		if (entry->kind == RECORD_NOTE && pci_child_parse(span_of(entry->name), child))
			return true;
	return false;
}

static struct span trait(const struct snapshot *snapshot, const struct pci_child *child,
			 const char *file)
{
	return span_trim(
		snapshot_data(snapshot, RECORD_FILE, "%.*s/%s", SPAN_ARGS(child->path), file));
}

/*
 * A representor is the host's end of a virtual function's port on the card's own switch. Its
 * counters mirror that function's. Its port is named like "pf0vf3", "pf0sf1" or "c1pf0".
 */
static bool is_representor(const struct snapshot *snapshot, const struct pci_child *child)
{
	struct span port = trait(snapshot, child, "phys_port_name");

	return port.size && (memmem(port.data, port.size, "pf", 2) || span_eat(&port, "vf"));
}

/* virtio_net pairs a standby interface with a virtual function, under one that adds up the two. */
static bool is_standby(const struct snapshot *snapshot, const struct pci_child *child)
{
	return span_is(trait(snapshot, child, "phys_port_name"), "sby");
}

static bool is_rdma(const struct snapshot *snapshot UNUSED, const struct pci_child *child)
{
	return child->basis == PCI_RDMA;
}

static bool has_child(const struct snapshot *snapshot, int64_t address,
		      bool (*fits)(const struct snapshot *snapshot, const struct pci_child *child))
{
	for (struct pci_child child = { 0 }; pci_next_child(snapshot, address, &child);)
		if (fits(snapshot, &child))
			return true;
	return false;
}

/*
 * Most drivers count an interface's own traffic. These count all that crosses the network port,
 * which includes RDMA and the virtual functions: see mlx5e_get_stats() and cxgb_get_stats().
 */
static bool counts_whole_port(const struct snapshot *snapshot, int64_t address)
{
	struct span driver = pci_driver(snapshot, address);

	return span_is(driver, "cxgb4") ||
	       (span_is(driver, "mlx5_core") && has_child(snapshot, address, is_representor));
}

bool pci_child_repeats(const struct snapshot *snapshot, const struct pci_child *child)
{
	int64_t physical;

	if (child->basis == PCI_BLOCK)
		return false;
	physical = pci_physical_function(snapshot, child->address);
	if ((physical != child->address || child->basis == PCI_RDMA) &&
	    counts_whole_port(snapshot, physical))
		return true;
	if (child->basis == PCI_RDMA)
		return false;
	/* An InfiniBand port's count includes the IP traffic that it carries. */
	if (span_is(trait(snapshot, child, "type"), ARPHRD_INFINIBAND))
		return has_child(snapshot, child->address, is_rdma);
	return is_representor(snapshot, child) ||
	       (!is_standby(snapshot, child) && has_child(snapshot, child->address, is_standby));
}

int pci_counter_parse(struct span path, struct pci_child *child)
{
	for (unsigned basis = 0; basis < PCI_BASES; basis++)
		for (int i = 0; i < 2 && pci_child_kinds[basis].counters[i]; i++) {
			struct span folder = path;

			if (span_eat_suffix(&folder, pci_child_kinds[basis].counters[i]) &&
			    span_eat_suffix(&folder, "/") && pci_child_parse(folder, child) &&
			    child->basis == basis)
				return i;
		}
	return -1;
}

/* Documentation/block/stat.rst: field 3 is sectors read, and field 7 sectors written. */
static bool read_disk_stat(struct span text, struct pci_byte_count *count)
{
	uint64_t fields[7];
	struct span word;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (!span_next_word(&text, &word) || span_to_u64(word, 10, &fields[i]) < 0)
			return false;
	*count = (struct pci_byte_count){ fields[2] * SECTOR_BYTES, fields[6] * SECTOR_BYTES };
	return true;
}

bool pci_counter_read(enum pci_basis basis, int index, struct span text,
		      struct pci_byte_count *count)
{
	uint64_t total;

	if (basis == PCI_BLOCK)
		return read_disk_stat(text, count);
	/* An RDMA port without extended counters has 32 bits, and stops at the highest value. */
	if (span_to_u64(text, 10, &total) < 0 || (basis == PCI_RDMA && total == UINT32_MAX))
		return false;
	total *= basis == PCI_RDMA ? RDMA_WORD_BYTES : 1;
	*count = (struct pci_byte_count){ index ? 0 : total, index ? total : 0 };
	return true;
}
