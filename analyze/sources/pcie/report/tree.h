/*
 * The rows of the report's PCIe tree. sections.c adds those of sockets, dies and what PMUs count.
 * Below them come *branches*: a device, or a switch with the branches behind it.
 */
#pragma once

#include "analyze/sources/pcie/report/report.h"

enum {
	AT_NAME,
	AT_LEVEL,
	AT_SOCKET,
	AT_DIE,
	AT_PMU,
	AT_ROOT_BUS,
	AT_ROOT_PORT,
	AT_ADDRESS,
	AT_LABEL,
	AT_TO_HOST,
	AT_TO_DEVICE,
	AT_USED,
	AT_PEAK,
	AT_CAPACITY,
	AT_LINK,
	AT_MAX_LINK,
	AT_BASIS,
};

/* What decides the order of rows: the fullest link at or below one, and then its traffic. */
struct weight {
	double share, bytes_per_s;
	bool is_notable; /* a link there was full, degraded or down, so a terminal must show it */
};

struct branch {
	const struct device *device; /* for a switch, the first behind it */
	const struct link *link;     /* the device's own, or the switch's uplink; may be NULL */
	bool is_switch, is_listed;
	struct weight weight;
	struct branch *parent, *first_child, *next;
};

/* Returns the first of the branches that are behind no switch. Each list has the heaviest first. */
struct branch *branches_grow(struct gathering *g);
/* Adds the rows of a branch. If @minor, a terminal shows only the notable ones. */
void branch_list(struct gathering *g, struct section *section, struct branch *branch, int depth,
		 bool minor);

void weight_add(struct weight *weight, struct weight more);
/* Negative if @a comes first. */
int weight_compare(struct weight a, struct weight b);

void row_set_rates(struct row *row, double to_host, double to_device);
/* Sets the link's generation and width, and what it could do if that is more. */
void row_set_link(struct report *report, struct row *row, const struct link *link);
