#include "capture/sources/pcie/errors.h"

#include "format/pcie/aer.h"
#include "format/pcie/device.h"

#include <fcntl.h>
#include <unistd.h>

static bool has_file(const struct source *source, struct pci_name name, const char *file)
{
	return snapshot_data(&source->snapshot, RECORD_FILE, PCI_DEVICES "%s/%s", name.text, file)
		.data;
}

static void read_function(struct source *source, int64_t address, bool full)
{
	struct pci_name name = pci_address_name(address);

	for (size_t i = 0; i < AER_SEVERITIES; i++)
		if (full || has_file(source, name, aer_severities[i].file))
			source_describe(source, PCI_DEVICES "%s/%s", name.text,
					aer_severities[i].file);
}

/* Returns false if the root port's totals show that no error was reported to it. */
static bool may_have_errors(struct source *source, int64_t root_port, bool full)
{
	struct pci_name name = pci_address_name(root_port);
	bool may = full;

	for (size_t i = 0; i < AER_SEVERITIES; i++) {
		const char *file = aer_severities[i].root_file;
		bool had = has_file(source, name, file);

		if (had || full)
			may |= source_describe(source, PCI_DEVICES "%s/%s", name.text, file);
		may |= !had;
	}
	return may;
}

static void record_service(struct source *source, int64_t root_port)
{
	struct aer_path path = aer_service_path(root_port);

	if (!faccessat(source->root_fd, path.text + 1, F_OK, 0))
		source_update(source, RECORD_NOTE, path.text, span_of(""));
	else
		source_gone(source, path.text);
}

void errors_read(struct source *source, const struct pci_tree *tree, bool full)
{
	for (size_t i = 0; i < tree->functions.count; i++) {
		const struct pci_function *top = &tree->functions.items[i];
		struct pci_range below = pci_below_port(tree, top->address);

		if (top->parent != PCI_NONE || top->role == PCI_REGISTERS)
			continue;
		if (top->role == PCI_BRIDGE && full)
			record_service(source, top->address);
		if (top->role == PCI_BRIDGE && !may_have_errors(source, top->address, full))
			continue;
		read_function(source, top->address, full);
		for (const struct pci_function *f = below.begin; f != below.end; f++)
			if (pci_physical_function(&source->snapshot, f->address) == f->address)
				read_function(source, f->address, full);
	}
}
