/*
 * A layout is the list of the counters that a machine has at one time. Each sample has one figure
 * for each of them.
 *
 * The list is sorted by unit, root port and device. So the counters of one link are neighbours, and
 * so are those of one die. For example, with --pcie-by port:
 *
 *     position  die  PMU           root port     range in links  range in dies
 *     0         0    uncore_iio_1  0000:17:00.0  0 to 0          0 to 2
 *     1         0    uncore_iio_1  0000:17:02.0  1 to 1
 *     2         0    uncore_iio_2  (whole stack) 2 to 2
 *     3         1    uncore_iio_1  (whole stack) 3 to 3          3 to 3
 */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/device.h"
#include "format/pcie/events.h"

#include <math.h>

#define PCIE_FLOWS 2 /* to the device, to the host */

/*
 * A group of perf events that counts one target. A target that the recorder should have counted and
 * did not has an entry too, so that its traffic is unknown and not 0.
 */
struct pcie_counter {
	struct pcie_meaning meaning;
	char *record;	      /* "counts/N"; NULL if the recorder opened no group for the target */
	struct pmu_attr attr; /* of the group's first event */

	struct buffer before; /* the reading that the open interval starts with, or empty */
	struct span after;    /* the reading in the present frame, or empty */
	int64_t before_ns, after_ns;
	bool slept;	  /* its port was suspended at the start of the open interval */
	int64_t awake_ms; /* if so, how long it had been awake in all */
	int error;	  /* the errno that was recorded in place of a reading, or 0 */

	/*
	 * The figures of the interval that was just closed. Bytes are NaN if they are unknown, and
	 * 0 for a way that this counter does not count.
	 */
	double bytes[PCIE_WAYS];
	double per_s, coverage; /* multiply bytes by per_s to get a rate */
	bool echo;		/* its outbound reads look like its inbound reads, counted again */
};

/* The positions of the first and the last counter of a link or a die. */
struct pcie_counter_range {
	size_t first, last;
};

/* Starts as { 0 }. */
struct pcie_layout {
	int64_t id;
	ARRAY(struct pcie_counter) counters;
	struct map by_record;
	ARRAY(struct pcie_counter_range) links, dies;
	struct buffer signature; /* two layouts with equal signatures store the same rows */
};

/* Fills an empty layout. Its counters point into @machine. */
void pcie_layout_load(struct pcie_layout *layout, const struct pcie_machine *machine,
		      const struct pci_slots *slots);
void pcie_layout_store(const struct pcie_layout *layout, const struct pcie_machine *machine,
		       const struct pci_slots *slots, struct import *import);
void pcie_layout_free(struct pcie_layout *layout);

/* The root port that all of a counter's bytes cross, or PCI_NONE. */
int64_t pcie_counter_root_port(const struct pcie_machine *machine,
			       const struct pcie_counter *counter);
/* The PCI functions below the link whose traffic this counter counts, wholly or in part. */
struct pci_range pcie_counter_link_members(const struct pcie_machine *machine,
					   const struct pcie_counter *counter);

/*
 * The ways in which a counter's bytes add to its link's figures, or to its die's. Traffic between
 * two devices crosses two links, so a die's sum would count it twice.
 */
static inline unsigned pcie_counter_ways(const struct pcie_counter *counter, bool of_link)
{
	if (of_link)
		return counter->echo ? ~(1U << PCIE_OUTBOUND_READ) : ~0U;
	return counter->meaning.target.peer ? 0 : ~0U;
}

/* These give NULL for a negative number, a count or an amount of 0, and an empty name or text. */
static inline struct value known_number(int number)
{
	return INT(number < 0 ? UNKNOWN : number);
}

static inline struct value known_count(unsigned count)
{
	return INT(count ? count : UNKNOWN);
}

static inline struct value known_real(double amount)
{
	return REAL(amount > 0 ? amount : NAN);
}

static inline struct value known_text(const struct buffer *text)
{
	return TEXT(text->size ? text->data : NULL);
}

static inline struct value known_name(const struct pci_name *name)
{
	return TEXT(*name->text ? name->text : NULL);
}
