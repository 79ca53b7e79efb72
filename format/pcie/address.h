/* PCI addresses as numbers that sort as lspci does. */
#pragma once

#include "format/base/span.h"

/*
 * The number of a function is segment << 16 | bus << 8 | device << 3 | function, so 0001:30:03.0 is
 * 0x13018. A bus has the number of its function 00.0.
 */
#define PCI_NONE INT64_C(-1)

static inline int64_t pci_bus_of(int64_t address)
{
	return address & ~INT64_C(0xff);
}

static inline unsigned pci_device_of(int64_t address)
{
	return (address >> 3) & 0x1f;
}

/*
 * These parse "0000:17" and "0000:17:00.0", and give PCI_NONE for anything else. A segment may have
 * five digits, as those behind Intel's VMD (Volume Management Device) do.
 */
int64_t pci_parse_bus(struct span text);
int64_t pci_parse_address(struct span text);

/* Returned by value, so that .text can stand in a printf. Empty for PCI_NONE. */
struct pci_name {
	char text[24];
};

struct pci_name pci_bus_name(int64_t bus);
struct pci_name pci_address_name(int64_t address);
