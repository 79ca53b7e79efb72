/* What a redacted recording keeps of PCI devices and their counters. */
#include "analyze/sources/pcie/redact.h"

#include "analyze/sources/pmu/perf_redaction.h"

#define PCI "/sys/bus/pci/devices/*"

/* A network interface's name is its owner's choice, or holds its MAC address. */
static void rewrite_interface_in_path(struct rewriter *rewriter, struct span text)
{
	const char *net = memmem(text.data, text.size, "/net/", strlen("/net/"));

	if (net) {
		struct span below = text, name;

		span_skip(&below, net - text.data + strlen("/net/"));
		span_cut(&below, '/', &name);
		rewrite_up_to(rewriter, &text, name);
		rewrite_alias(rewriter, "net", name);
	}
	rewrite_unchanged(rewriter, text);
}

const struct redact_rule pcie_redact_rules[] = {
	PERF_REDACT_RULES,
	{ RECORD_FILE, PCI "/net/*/statistics/?x_bytes", .rename = rewrite_interface_in_path },
	{ RECORD_FILE, PCI "/virtio*/net/*/statistics/?x_bytes",
	  .rename = rewrite_interface_in_path },
	{ RECORD_FILE, PCI "/@(nvme|virtio*)/@(nvme*|block)/*/stat" },
	{ RECORD_NOTE, PCI "/net/*", KEEP_LINES(NULL), .rename = rewrite_interface_in_path },
	{ RECORD_NOTE, PCI "/@(nvme|virtio*)/@(nvme*|block|net)/*", KEEP_LINES(NULL),
	  .rename = rewrite_interface_in_path },
	{ RECORD_LINK, PCI },
	{ RECORD_LINK, PCI "/driver" },
	{ RECORD_FILE, PCI "/@(vendor|device|class|numa_node|*_link_speed|*_link_width)" },
	{ RECORD_FILE, PCI "/power/runtime_status" },
	{ RECORD_FILE, "/sys/bus/pci/slots/*/address" },
	{ RECORD_NOTE, "cpuinfo", KEEP_LINES("cpu family:", "model:") },
	{ RECORD_ERROR, "pmu" },
	{ 0 },
};
