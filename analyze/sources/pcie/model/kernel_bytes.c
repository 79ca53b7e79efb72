#include "analyze/sources/pcie/model/kernel_bytes.h"

#include <stdlib.h>

/* A larger rise between two readings means that the counter was reset. */
#define MAX_STEP_BYTES (UINT64_C(1) << 48)

struct pcie_kernel_counter {
	struct pci_byte_count count;
	int64_t read_ns; /* the time of the round in which @count was read, or UNKNOWN */
	char name[];
};

static struct pcie_kernel_counter *find_or_add(struct pcie_kernel_bytes *bytes, const char *name)
{
	struct pcie_kernel_counter *counter = map_get(&bytes->by_name, span_of(name));

	if (counter)
		return counter;
	counter = allocate(sizeof(*counter) + strlen(name) + 1);
	counter->read_ns = UNKNOWN;
	memcpy(counter->name, name, strlen(name) + 1);
	map_put(&bytes->by_name, span_of(counter->name), counter);
	return counter;
}

static void store_rise(const struct pcie_kernel_counter *counter, const struct pci_byte_count *now,
		       const struct pci_tree *tree, struct import *import, int64_t now_ns)
{
	const struct pci_function *function = pci_find(tree, now->address);
	uint64_t to_host = now->to_host - counter->count.to_host;
	uint64_t to_device = now->to_device - counter->count.to_device;
	struct pci_name bus;

	if (!function || to_host > MAX_STEP_BYTES || to_device > MAX_STEP_BYTES)
		return;
	bus = pci_bus_name(function->root_bus);
	db_run(import->db,
	       "INSERT INTO stored_pcie_kernel_bytes (recording, t_ns, dt_ns, root_bus, "
	       "to_host_bytes, to_device_bytes) VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
	       "ON CONFLICT DO UPDATE SET to_host_bytes = to_host_bytes + ?5, "
	       "to_device_bytes = to_device_bytes + ?6",
	       INT(import->recording), INT(counter->read_ns), INT(now_ns - counter->read_ns),
	       TEXT(bus.text), INT(to_host), INT(to_device));
}

bool pcie_kernel_bytes_read(struct pcie_kernel_bytes *bytes, const struct pci_tree *tree,
			    struct import *import, const struct step *step,
			    const struct record *record)
{
	struct pcie_kernel_counter *counter;
	struct pci_byte_count count;

	if (record->kind == RECORD_GONE)
		free(map_remove(&bytes->by_name, span_of(record->name)));
	if (!pci_parse_byte_count(record, &count))
		return false;
	counter = find_or_add(bytes, record->name);
	if (step->now_ns != bytes->round_ns) {
		bytes->previous_round_ns = bytes->round_ns;
		bytes->round_ns = step->now_ns;
	}
	if (step->dt_ns && counter->read_ns == bytes->previous_round_ns &&
	    counter->read_ns < step->now_ns)
		store_rise(counter, &count, tree, import, step->now_ns);
	counter->count = count;
	/* A carried reading was taken at some earlier time, so no rise can be measured from it. */
	counter->read_ns = step->carried ? UNKNOWN : step->now_ns;
	return true;
}

void pcie_kernel_bytes_free(struct pcie_kernel_bytes *bytes)
{
	map_free(&bytes->by_name, free);
}
