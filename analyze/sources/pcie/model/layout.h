/* What is being counted: the rows of each sample, and the links and dies that they add up to. */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/device.h"
#include "format/pcie/events.h"

#define PCIE_FLOWS 2 /* to the device, to the host */

/* A group of counters, or the place where one is missing. */
struct counter {
	struct pcie_meaning meaning;
	char *record; /* the name of its readings; NULL if it is missing */
	struct pmu_attr attr;

	struct buffer before; /* the reading that the open interval starts with, or empty */
	struct span after;    /* the present frame's, or empty */
	int64_t before_ns, after_ns;
	int error; /* the errno recorded in place of that */

	/* Of the interval just closed. NaN if unknown, and 0 for a way that it does not count. */
	double bytes[PCIE_WAYS];
	double per_s, coverage; /* per_s turns bytes into a rate */
};

/* Neighbouring counters: those of a link or of a die. */
struct stretch {
	size_t first, last;
};

/* Starts as { 0 }. */
struct layout {
	int64_t id;
	struct counter *counters;
	size_t count, capacity;
	struct map by_record;
	struct stretch *links, *dies;
	size_t link_count, link_capacity, die_count, die_capacity;
	struct buffer signature; /* equal for layouts that store the same rows */
};

/* The counters point into @machine. 0 or -ENOMEM; free it in either case. */
int layout_load(struct layout *layout, const struct pcie_machine *machine,
		const struct pci_slots *slots);
void layout_store(const struct layout *layout, const struct pcie_machine *machine,
		  const struct pci_slots *slots, struct import *import);
void layout_free(struct layout *layout);

/* The root port that all of a counter's bytes cross, or PCI_NONE. */
int64_t counter_root_port(const struct pcie_machine *machine, const struct counter *counter);
/* The functions below the link that a counter is a part of. */
struct pci_run counter_link_members(const struct pcie_machine *machine,
				    const struct counter *counter);

static inline struct value known_number(int number)
{
	return INT(number < 0 ? UNKNOWN : number);
}

static inline struct value known_name(const struct pci_name *name)
{
	return TEXT(*name->text ? name->text : NULL);
}
