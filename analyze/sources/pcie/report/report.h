/*
 * PCIe's part of a report. One part gathers it all, in these steps:
 *
 *  - topology.c reads the links and devices, with the devices' own byte counts.
 *  - traffic.c reads what the PMUs counted, and draws the timelines.
 *  - fullness.c finds the links and network ports that were full.
 *  - sections.c and branches.c lay out the tree.
 *
 * The rules are in rules.c (limits) and health.c (faults).
 */
#pragma once

#include "analyze/report/saturation.h"
#include "format/pcie/link.h"

/* A link whose payload size is unknown counts as full at this share of its capacity. */
#define LINK_FULL 0.75

/* An expression: the capacity of the link below @port at the time of the row called `b`. */
#define CAPACITY_AT(port)                                                                \
	"(SELECT s.link_bytes_per_s FROM pcie_link_states s WHERE s.recording = ?1 AND " \
	"s.port = " port " AND s.t_ns <= b.t_ns ORDER BY s.t_ns DESC LIMIT 1)"

/* The rest of a query: the rows of pcie_bandwidth that count one device, joined to that device. */
#define DEVICE_TRAFFIC                                                                      \
	" FROM (SELECT *, iif(direction = 'inbound_write', 'to_host', 'to_device') AS flow" \
	" FROM pcie_bandwidth WHERE" IN_WINDOW "AND direction GLOB 'inbound*') b"           \
	" CROSS JOIN (SELECT address, label, link_port, link_bytes_per_s FROM pcie_devices" \
	" WHERE recording = ?1) d ON address = device"
/* In such a query, the share of the device's link that a row uses. */
#define DEVICE_SHARE "bytes_per_s / coalesce(" CAPACITY_AT("d.link_port") ", d.link_bytes_per_s)"

enum flow {
	TO_DEVICE,
	TO_HOST,
	FLOWS
};

/* The names of a track of a PMU's traffic. */
enum {
	SOCKET,
	DIE,
	ROOT_BUS,
	ROOT_PORT,
	PMU,
	SLOT,
	LABELS,
	MAPPING,
	DEVICE,
	FLOW,
	DIRECTION = ROOT_BUS /* in a die's track */
};

/*
 * What a PMU counted for a root port, a whole stack, or a device that shares its port with others.
 * Or, with @is_own, the sum of the own counts of the devices below a link.
 */
struct link_traffic {
	const struct track *flows[FLOWS]; /* bytes/s, and the share of the link's capacity */
	const char *name, *title, *root_port;
	const char *device; /* "" unless a PMU counted one device apart */
	struct link *link;  /* NULL for a stack, and in a database of version 1 */
	double bytes_per_s;
	double share, peak_share; /* of its capacity, in the fuller direction */
	bool is_own, minor;
};

/* From the start of a condition to its last end, within the window. */
struct spell {
	bool happened;
	int64_t from_ns, to_ns;
};

/* A link of pcie_link_states, over the window. Texts are "" for NULL. */
struct link {
	const char *port, *device, *endpoint, *labels, *slot;
	const char *title; /* "nvme0n1 (0000:41:00.0)" or "switch 0000:17:00.0" */
	struct link *above;
	const char *state;     /* the last */
	struct pci_link shown; /* its worst degraded reading, else its best */
	struct pci_link max, device_max;
	struct pci_link before; /* the last reading before it was first degraded */
	struct spell degraded, down;
	unsigned max_payload;
	bool emulated, errors_counted;
	struct series *capacity;

	struct link_traffic own;	/* its flows are NULL if no device below counts its bytes */
	const struct link_traffic *pmu; /* NULL unless a PMU counted exactly this link */
	struct buffer counted_addresses; /* of the devices in @own, each after a blank */
};

/* A function of pcie_devices. */
struct device {
	const char *address, *label, *root_bus, *root_port, *pmu;
	double socket, die, link_bytes_per_s, line_bytes_per_s;
	struct pci_link shown; /* over the whole run */
	bool is_gpu, is_network;
	struct link *link;	   /* its own, or NULL */
	struct series *own[FLOWS]; /* bytes/s by its own count, or NULL */
	const struct link_traffic *counted_apart;
};

struct die_traffic {
	double socket, number;
	double bytes_per_s[FLOWS];
};

/* One direction of a link, or of a card's network ports, that stayed full. */
struct full_flow {
	const struct link_traffic *traffic; /* of a link */
	const struct device *device;	    /* of network ports */
	enum flow flow;
	struct stretches found;
	const struct series *rates;
	double bytes_per_s;
	/* The most that it could carry: for a link a share of its capacity or NaN, else bytes/s. */
	double ceiling;
};

struct pcie_report {
	ARRAY(struct link *) links;
	ARRAY(struct device *) devices;
	struct map links_by_port, devices_by_address;
	ARRAY(struct link_traffic) traffic; /* from PMUs */
	ARRAY(struct die_traffic) dies;
	const char *len_mode;	    /* of the PMUs' counts; "" if there are none */
	bool doubts_outbound_reads; /* so they are left out of the dies' rates */
	ARRAY(struct full_flow) full_links;
	ARRAY(struct full_flow) full_networks;
};

static inline struct pcie_report *pcie_report(const struct gathering *g)
{
	return gathering_state(g, SOURCE_PCIE);
}

static inline const char *flow_target(enum flow flow)
{
	return flow == TO_HOST ? "host" : "device";
}

/* The address by which findings name a link. */
static inline const char *link_subject(const struct link *link)
{
	return *link->endpoint ? link->endpoint : link->device;
}

void pcie_gather(struct gathering *g);
void pcie_report_free(void *state);

void pcie_read_topology(struct gathering *g);
void pcie_read_traffic(struct gathering *g);
void pcie_find_full(struct gathering *g);

/* Adds one direction to @traffic, whose shares start as NaN. */
void link_traffic_add(struct link_traffic *traffic, enum flow flow, const struct track *track);
bool device_is_below(const struct device *device, const struct link *link);
/* Its mean rate by its own count between two times, or NaN. */
double device_rate(const struct device *device, enum flow flow, int64_t from_ns, int64_t to_ns);
/* "nvme0n1 (0000:41:00.0)", or just the label if that holds the address. */
const char *device_title(struct report *report, const char *label, const char *address);
/* "die 0", or "unknown die". */
const char *numbered(struct report *report, const char *what, double number);

void rule_link_saturated(struct gathering *g);
void rule_network_saturated(struct gathering *g);
void rule_slot_limited(struct gathering *g);
void rule_dies_lopsided(struct gathering *g);
void rule_link_degraded(struct gathering *g);
void rule_link_errors(struct gathering *g);
void rule_device_lost(struct gathering *g);
