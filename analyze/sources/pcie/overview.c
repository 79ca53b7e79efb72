/* The busiest links, for the overview of many hosts. */
#include "analyze/sources/pcie/overview.h"

static const struct ranking_table links = {
	"links",
	"Busiest PCIe links",
	"Each link in its fuller direction. Mean is the share of its capacity.",
	.subject = { "link" },
	.part = { "flow", "Flow" },
	.label = { "label", "Link of" },
	.figures = { { RANK_SHARE, { "utilization", "Mean" } },
		     { RANK_BYTES_PER_S, { "bytes_per_s", "Rate" } },
		     { RANK_KNOWN, { "measured_ns", "Measured" } } },
};

static const char links_query[] = {
#include "analyze/sources/pcie/overview_links.sql.inc"
};

const struct ranking pcie_rankings[] = {
	{ 200, &links, links_query },
	{ 0 },
};
