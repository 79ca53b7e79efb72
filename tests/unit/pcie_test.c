#include "tests/unit/unit.h"

#include "format/pcie/device.h"
#include "format/pcie/events.h"
#include "format/pcie/map_file.h"

#include <errno.h>

#define IIO PMU_DIR "/uncore_iio_1/"

static const struct {
	unsigned kind;
	const char *name, *data;
} server[] = {
	{ RECORD_FILE, CPUS_DIR "/cpu0/topology/physical_package_id", "0\n" },
	{ RECORD_FILE, IIO "type", "17\n" },
	{ RECORD_FILE, IIO "cpumask", "0\n" },
	{ RECORD_FILE, IIO "format/event", "config:0-7\n" },
	{ RECORD_FILE, IIO "format/umask", "config:8-15\n" },
	{ RECORD_FILE, IIO "format/ch_mask", "config:36-43\n" },
	{ RECORD_FILE, IIO "format/fc_mask", "config:44-46\n" },
	{ RECORD_LINK, PCI_DEVICES "0000:17:00.0", "pci0000:17/0000:17:00.0" },
	{ RECORD_FILE, PCI_DEVICES "0000:17:00.0/class", "0x060400\n" },
	{ RECORD_LINK, PCI_DEVICES "0000:17:02.0", "pci0000:17/0000:17:02.0" },
	{ RECORD_FILE, PCI_DEVICES "0000:17:02.0/class", "0x060400\n" },
	{ RECORD_LINK, PCI_DEVICES "0000:18:00.0", "pci0000:17/0000:17:00.0/0000:18:00.0" },
	{ RECORD_LINK, PCI_DEVICES "0000:19:00.0", "pci0000:17/0000:17:02.0/0000:19:00.0" },
	{ RECORD_FILE, PCI_SLOTS "3/address", "0000:19:00\n" },
};

struct trip {
	struct pcie_machine machine;
	struct group_note note;
	struct pcie_meaning meaning; /* of the last group */
};

static void put(struct snapshot *snapshot, unsigned kind, const char *name, const char *data)
{
	assert_true(snapshot_apply(snapshot, &(struct record){ kind, name, span_of(data) }, NULL) >=
		    0);
}

static void test_addresses(void **state UNUSED)
{
	static const char *const bad[] = { "",
					   "17:00.0",
					   "0000:17",
					   "0000:100:00.0",
					   "0000:17:20.0",
					   "0000:17:00.8",
					   "0000:17:00.",
					   ":::" };

	assert_int_equal(pci_parse_address(span_of("0001:30:03.0")), 0x13018);
	assert_string_equal(pci_address_name(INT64_C(0x1000080ff)).text, "10000:80:1f.7");
	assert_int_equal(pci_parse_bus(span_of("0000:ae\n")), 0xae00);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_true(pci_parse_address(span_of(bad[i])) == PCI_NONE);
}

static void test_link_capacities(void **state UNUSED)
{
	static const struct {
		const char *speed, *width;
		int64_t megabytes_per_s;
	} links[] = {
		{ "2.5 GT/s\n", "1\n", 250 },	      { "5.0 GT/s PCIe\n", "8\n", 4000 },
		{ "8 GT/s\n", "4\n", 3938 },	      { "32.0 GT/s PCIe\n", "16\n", 63015 },
		{ "64.0 GT/s PCIe\n", "2\n", 14750 }, { "Unknown\n", "0\n", 0 },
		{ "8.0 GT/s PCIe\n", "255\n", 0 },    { "nan GT/s\n", "4\n", 0 },
	};
	struct snapshot snapshot = { 0 };

	for (size_t i = 0; i < COUNT_OF(links); i++) {
		put(&snapshot, RECORD_FILE, PCI_DEVICES "0000:01:00.0/max_link_speed",
		    links[i].speed);
		put(&snapshot, RECORD_FILE, PCI_DEVICES "0000:01:00.0/max_link_width",
		    links[i].width);
		assert_int_equal(
			(int64_t)(pci_link_bytes_per_s(pci_link_load(&snapshot, 0x100, "max")) /
				  1e6),
			links[i].megabytes_per_s);
	}
	snapshot_free(&snapshot);
}

static int encode_and_decode(const struct pcie_target *target, void *arg)
{
	struct trip *trip = arg;
	struct error error;
	int count = pcie_encode(&trip->machine, &trip->machine.units.items[0], target, PCIE_PAYLOAD,
				trip->note.events, &error);

	if (count < 0)
		return count;
	trip->note.count = count;
	assert_true(pcie_decode(&trip->machine, &trip->note, &trip->meaning));
	return 0;
}

/* Loads the machine and a map, encodes each port's events, and decodes them. Checks the last. */
static int round_trip(void *snapshot)
{
	static struct trip trip;
	struct pci_slots slots = { 0 };
	struct map_file map = { 0 };
	struct error error;
	int r = pcie_machine_load(&trip.machine, snapshot);

	if (!r)
		r = map_file_parse(&map, span_of("die0 uncore_iio_1 0000:17"), &error);
	if (!r)
		r = map_file_apply(&map, &trip.machine, false, &error);
	if (!r)
		r = pcie_plan(&trip.machine, &trip.machine.units.items[0], PCIE_LEVEL_PORT, false,
			      encode_and_decode, &trip);
	if (!r)
		r = pci_slots_load(&slots, snapshot);
	if (!r) {
		/* What perf makes of event=0xc0,umask=0x04,ch_mask=0x4,fc_mask=0x07. */
		assert_true(trip.note.events[PCIE_OUTBOUND_READ].attr.config[0] == 0x7040000004c0);
		assert_int_equal(trip.meaning.target.root_port, 0x1710);
		assert_true(span_is(
			pci_slot(&slots, &trip.machine.tree, pci_find(&trip.machine.tree, 0x1900)),
			"3"));
	}
	pci_slots_free(&slots);
	map_file_free(&map);
	pcie_machine_free(&trip.machine);
	return r;
}

static void test_round_trip_with_each_allocation_failing(void **state UNUSED)
{
	struct snapshot snapshot = { 0 };

	for (size_t i = 0; i < COUNT_OF(server); i++)
		put(&snapshot, server[i].kind, server[i].name, server[i].data);
	fail_each_allocation(round_trip, &snapshot);
	snapshot_free(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_addresses),
		cmocka_unit_test(test_link_capacities),
		cmocka_unit_test(test_round_trip_with_each_allocation_failing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
