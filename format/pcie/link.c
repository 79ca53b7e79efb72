#include "format/pcie/link.h"

#include <stdio.h>

#define VENDOR_QEMU 0x1b36
#define VENDOR_VMWARE 0x15ad
#define DEVICE_CONTROL 8 /* its offset in the PCI Express capability */

struct pci_link pci_link_load(const struct snapshot *snapshot, int64_t address, const char *which)
{
	struct pci_name name = pci_address_name(address);
	struct span speed = snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/%s_link_speed",
					  name.text, which);
	struct span width = snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/%s_link_width",
					  name.text, which);
	struct span number;
	double gt_per_s;
	uint64_t lanes;

	/* "8 GT/s", "8.0 GT/s PCIe" or "Unknown"; a function without a link has 0 or 255 lanes. */
	if (!speed.data || !width.data || !span_next_word(&speed, &number) ||
	    span_to_double(number, &gt_per_s) < 0 || !(gt_per_s > 0 && gt_per_s < 1e4) ||
	    span_to_u64(width, 10, &lanes) < 0 || !lanes || lanes > 32)
		return (struct pci_link){ 0 };
	return (struct pci_link){ gt_per_s, lanes };
}

double pci_link_bytes_per_s(struct pci_link link)
{
	/* From 64 GT/s on there is no line code, but packets get 236 of each flit's 256 bytes. */
	double coding = link.gt_per_s <= 5    ? 8.0 / 10
			: link.gt_per_s <= 32 ? 128.0 / 130
					      : 236.0 / 256;

	return link.gt_per_s * 1e9 * link.width * coding / 8;
}

struct pci_link pci_link_common(struct pci_link a, struct pci_link b)
{
	if (!b.width)
		return a;
	return (struct pci_link){ MIN(a.gt_per_s, b.gt_per_s), MIN(a.width, b.width) };
}

struct pci_name pci_link_name(struct pci_link link)
{
	static const double generations[] = { 2.5, 5, 8, 16, 32, 64, 128 };
	struct pci_name name = { "" };

	if (link.width)
		snprintf(name.text, sizeof(name.text), "%.4g GT/s x%u", link.gt_per_s,
			 MIN(link.width, 32U));
	for (size_t i = 0; link.width && i < COUNT_OF(generations); i++)
		if (link.gt_per_s == generations[i])
			snprintf(name.text, sizeof(name.text), "Gen%zu x%u", i + 1, link.width);
	return name;
}

bool pci_link_is_silent(const struct snapshot *snapshot, int64_t address)
{
	struct span width =
		snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/current_link_width",
			      pci_address_name(address).text);

	/* The field has six bits. */
	return width.data && span_is(span_trim(width), "63");
}

bool pci_link_is_emulated(const struct pci_tree *tree, const struct pci_function *function)
{
	const struct pci_function *port = pci_find(tree, function->root_port);

	return port && (port->vendor == VENDOR_QEMU || port->vendor == VENDOR_VMWARE);
}

unsigned pci_max_payload(const struct snapshot *snapshot, int64_t address)
{
	struct span bytes =
		snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/" PCI_EXPRESS_RECORD,
			      pci_address_name(address).text);
	unsigned code;

	if (!bytes.data || bytes.size < PCI_EXPRESS_RECORD_SIZE)
		return 0;
	/* Bits 5 to 7. The values 6 and 7 are reserved, and a silent device gives 7. */
	code = (unsigned char)bytes.data[DEVICE_CONTROL] >> 5;
	return code <= 5 ? 128U << code : 0;
}

const char *pci_line_rate_file(const struct pci_child *child)
{
	return child->basis == PCI_NET ? "speed" : child->basis == PCI_RDMA ? "rate" : NULL;
}

/* An interface says "100000", in Mb/s, or "-1". An RDMA port says "100 Gb/sec (4X EDR)". */
static double line_bytes_per_s(const struct snapshot *snapshot, const struct pci_child *child)
{
	struct span text = snapshot_data(snapshot, RECORD_FILE, "%.*s/%s", SPAN_ARGS(child->path),
					 pci_line_rate_file(child));
	struct span word;
	double bits;

	if (!text.data || !span_next_word(&text, &word) || span_to_double(word, &bits) < 0)
		return 0;
	bits *= child->basis == PCI_RDMA ? 1e9 : 1e6;
	return bits > 0 && bits < 1e14 ? bits / 8 : 0;
}

double pci_line_bytes_per_s(const struct snapshot *snapshot, int64_t address)
{
	double sums[PCI_BASES] = { 0 };

	for (struct pci_child child = { 0 }; pci_next_child(snapshot, address, &child);)
		if (pci_line_rate_file(&child) && !pci_child_repeats(snapshot, &child))
			sums[child.basis] += line_bytes_per_s(snapshot, &child);
	/* An interface and an RDMA port of one function are the same cable. */
	return sums[PCI_NET] > 0 ? sums[PCI_NET] : sums[PCI_RDMA];
}
