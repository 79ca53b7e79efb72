#include "analyze/sources/pcie/model/kernel_bytes.h"

#include <errno.h>
#include <stdlib.h>

/* More than this between two readings is a counter that was reset. */
#define MAX_STEP_BYTES (UINT64_C(1) << 48)

struct byte_counter {
	struct pci_byte_count count;
	int64_t read_ns; /* its round, or UNKNOWN */
	char name[];
};

static struct byte_counter *find_or_add(struct kernel_bytes *bytes, const char *name)
{
	struct byte_counter *counter = map_get(&bytes->by_name, span_of(name));

	if (counter)
		return counter;
	counter = calloc(1, sizeof(*counter) + strlen(name) + 1);
	if (!counter)
		return NULL;
	counter->read_ns = UNKNOWN;
	memcpy(counter->name, name, strlen(name) + 1);
	if (map_put(&bytes->by_name, span_of(counter->name), counter) < 0) {
		free(counter);
		return NULL;
	}
	return counter;
}

static void store(const struct byte_counter *counter, const struct pci_byte_count *now,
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
	       "INSERT INTO stored_pcie_kernel_bytes VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
	       "ON CONFLICT DO UPDATE SET to_host_bytes = to_host_bytes + ?5, "
	       "to_device_bytes = to_device_bytes + ?6",
	       INT(import->recording), INT(counter->read_ns), INT(now_ns - counter->read_ns),
	       TEXT(bus.text), INT(to_host), INT(to_device));
}

int kernel_bytes_read(struct kernel_bytes *bytes, const struct pci_tree *tree,
		      struct import *import, const struct step *step, const struct record *record)
{
	struct byte_counter *counter;
	struct pci_byte_count count;

	if (record->kind == RECORD_GONE)
		free(map_remove(&bytes->by_name, span_of(record->name)));
	if (!pci_parse_byte_count(record, &count))
		return 0;
	counter = find_or_add(bytes, record->name);
	if (!counter)
		return -ENOMEM;
	if (step->now_ns != bytes->round_ns) {
		bytes->last_round_ns = bytes->round_ns;
		bytes->round_ns = step->now_ns;
	}
	if (step->dt_ns && counter->read_ns == bytes->last_round_ns &&
	    counter->read_ns < step->now_ns)
		store(counter, &count, tree, import, step->now_ns);
	counter->count = count;
	/* A carried reading is older than its frame. */
	counter->read_ns = step->carried ? UNKNOWN : step->now_ns;
	return 1;
}

void kernel_bytes_free(struct kernel_bytes *bytes)
{
	map_free(&bytes->by_name, free);
}
