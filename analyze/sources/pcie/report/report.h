/* PCIe's part of a report: the links and dies that it gathers, and the rules that judge them. */
#pragma once

#include "analyze/report/gather.h"

/* Packet headers take 10 to 25 % of a link, so payload cannot fill much more than this. */
#define LINK_FULL 0.75

/* The rest of a query: the rows of pcie_bandwidth that count one device, joined to that device. */
#define DEVICE_TRAFFIC                                                                      \
	" FROM (SELECT *, iif(direction = 'inbound_write', 'to_host', 'to_device') AS flow" \
	" FROM pcie_bandwidth WHERE" IN_WINDOW "AND direction GLOB 'inbound*')"             \
	" CROSS JOIN (SELECT address, label, link_bytes_per_s FROM pcie_devices"            \
	" WHERE recording = ?1) ON address = device"

enum flow {
	TO_DEVICE,
	TO_HOST,
	FLOWS
};

/*
 * The traffic of a root port, of a whole stack, or of a device that shares its port with others and
 * was counted by itself.
 */
struct link_traffic {
	const struct track *flows[FLOWS]; /* bytes/s, and the share of the link's capacity */
	const char *name, *title, *root_port;
	const char *device; /* "" unless it is such a device's */
	double bytes_per_s;
	double share, peak_share; /* of its capacity, in the fuller direction */
	bool minor;
};

struct die_traffic {
	double socket, number;
	double bytes_per_s[FLOWS];
};

struct pcie_report {
	ARRAY(struct link_traffic) links;
	ARRAY(struct die_traffic) dies;
};

static inline struct pcie_report *pcie_report(const struct gathering *g)
{
	return gathering_state(g, SOURCE_PCIE);
}

void pcie_report_free(void *state);
void pcie_gather_traffic(struct gathering *g);

void rule_link_saturated(struct gathering *g);
void rule_link_degraded(struct gathering *g);
void rule_dies_lopsided(struct gathering *g);
