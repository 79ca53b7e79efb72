/* What a redacted recording keeps of PCI devices and their counters. */
#include "analyze/sources/pcie/redact.h"

#include "analyze/sources/pmu/perf_redaction.h"
#include "format/pcie/link.h"

#define PCI "/sys/bus/pci/devices/*"

/* Whether @path is a child's folder, or one of the files below it that the recorder reads. */
static bool find_child(struct span path, struct pci_child *child)
{
	if (pci_counter_parse(path, child) >= 0)
		return true;
	for (size_t i = 0; i < COUNT_OF(pci_child_kinds[PCI_NET].traits); i++) {
		struct span folder = path;

		if (span_eat_suffix(&folder, pci_child_kinds[PCI_NET].traits[i]) &&
		    span_eat_suffix(&folder, "/") && pci_child_parse(folder, child))
			return true;
	}
	if (!span_eat_suffix(&path, "/speed"))
		span_eat_suffix(&path, "/rate");
	return pci_child_parse(path, child);
}

static bool is_about_child(const char *name)
{
	struct pci_child child;

	return find_child(span_of(name), &child);
}

/* The name of an interface or an RDMA device is its owner's choice, or holds its MAC address. */
static void rewrite_child_in_path(struct rewriter *rewriter, struct span text)
{
	struct pci_child child;

	if (find_child(text, &child) && child.basis != PCI_BLOCK) {
		rewrite_up_to(rewriter, &text, child.name);
		rewrite_alias(rewriter, pci_child_kinds[child.basis].basis, child.name);
	}
	rewrite_unchanged(rewriter, text);
}

const struct redact_rule pcie_redact_rules[] = {
	PERF_REDACT_RULES,
	{ RECORD_FILE, "a child's file", .rename = rewrite_child_in_path, .fits = is_about_child },
	{ RECORD_NOTE, "a child", KEEP_LINES(NULL), .rename = rewrite_child_in_path,
	  .fits = is_about_child },
	{ RECORD_LINK, PCI "/physfn" },
	{ RECORD_LINK, PCI },
	{ RECORD_LINK, PCI "/driver" },
	{ RECORD_FILE, PCI "/@(vendor|device|class|numa_node|*_link_speed|*_link_width)" },
	{ RECORD_FILE, PCI "/power/runtime_status" },
	{ RECORD_FILE, PCI "/power/runtime_active_time" },
	{ RECORD_FILE, PCI "/@(aer_dev_*|aer_rootport_*)" },
	{ RECORD_FILE, PCI "/" PCI_EXPRESS_RECORD },
	{ RECORD_NOTE, PCI "/*:pcie002", KEEP_LINES(NULL) },
	{ RECORD_FILE, "/sys/bus/pci/slots/*/address" },
	{ RECORD_NOTE, "cpuinfo", KEEP_LINES("cpu family:", "model:") },
	{ RECORD_ERROR, "pmu" },
	{ RECORD_NOTE, "map", KEEP_LINES("die") },
	{ 0 },
};
