#include "format/pcie/aer.h"

#include <stdio.h>

const struct aer_severity aer_severities[AER_SEVERITIES] = {
	{ "correctable", "aer_dev_correctable", "aer_rootport_total_err_cor" },
	{ "nonfatal", "aer_dev_nonfatal", "aer_rootport_total_err_nonfatal" },
	{ "fatal", "aer_dev_fatal", "aer_rootport_total_err_fatal" },
};

const struct aer_severity *aer_parse_path(struct span path, int64_t *address)
{
	struct span folder;

	if (!span_eat(&path, PCI_DEVICES) || !span_cut(&path, '/', &folder))
		return NULL;
	for (size_t i = 0; i < AER_SEVERITIES; i++) {
		if (!span_is(path, aer_severities[i].file))
			continue;
		*address = pci_parse_address(folder);
		return *address == PCI_NONE ? NULL : &aer_severities[i];
	}
	return NULL;
}

/* The count is the last word, since a kind's name may have several. */
bool aer_next_count(struct span *text, struct aer_count *count)
{
	struct span line, number;

	while (span_next_line(text, &line)) {
		const char *blank;

		line = span_trim(line);
		blank = line.size ? memrchr(line.data, ' ', line.size) : NULL;
		if (!blank)
			continue;
		count->kind = span_trim((struct span){ line.data, blank - line.data });
		number = (struct span){ blank + 1, line.data + line.size - blank - 1 };
		count->is_total = span_eat(&line, "TOTAL_");
		if (!span_to_u64(number, 10, &count->count))
			return true;
	}
	return false;
}

/* See pcie_device_init() in drivers/pci/pcie/portdrv.c: 002 is the AER service of a root port. */
struct aer_path aer_service_path(int64_t root_port)
{
	struct pci_name name = pci_address_name(root_port);
	struct aer_path path;

	snprintf(path.text, sizeof(path.text), PCI_DEVICES "%s/%s:pcie002", name.text, name.text);
	return path;
}

bool aer_has_counts(const struct snapshot *snapshot, int64_t address)
{
	return snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/%s",
			     pci_address_name(address).text, aer_severities[0].file)
		.data;
}
