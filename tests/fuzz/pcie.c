/*
 * The same input is parsed as a map file and as a machine's files. For the machine, each line is
 * "PATH CONTENT". A PATH that starts with '@' is a file below the PMUs' folder. With '%' it is a
 * file below the PCI devices' folder, and with '>' a symlink there. With '!' it is a note of that
 * name, in which a carriage return ends a line.
 */
#include "format/pcie/aer.h"
#include "format/pcie/children.h"
#include "format/pcie/device.h"
#include "format/pcie/events.h"
#include "format/pcie/map_file.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct trip {
	const struct pcie_machine *machine;
	const struct pcie_unit *unit;
};

static void load_files(struct snapshot *snapshot, struct span rest)
{
	struct pci_byte_count count;
	struct span line, name;
	char path[256];

	while (span_next(&rest, '\n', &line) && span_next_word(&line, &name)) {
		struct record record = { RECORD_FILE, path, span_trim(line) };
		const char *folder = "/sys/devices/system/";
		struct pci_child child;
		int index;

		if (span_eat(&name, ">"))
			record.kind = RECORD_LINK;
		if (record.kind == RECORD_LINK || span_eat(&name, "%"))
			folder = PCI_DEVICES;
		else if (span_eat(&name, "@"))
			folder = PMU_DIR "/";
		else if (span_eat(&name, "!"))
			folder = "";
		if (!line.size || !*folder)
			record.kind = RECORD_NOTE;
		snprintf(path, sizeof(path), "%s%.*s", folder, SPAN_ARGS(name));
		snapshot_apply(snapshot, &record, NULL);
		pci_leads_to_child(path);
		if (aer_parse_path(span_of(path), &(int64_t){ 0 }))
			for (struct span text = rest;
			     aer_next_count(&text, &(struct aer_count){ 0 });)
				;
		index = pci_counter_parse(span_of(path), &child);
		if (index >= 0 && pci_counter_read(child.basis, index, record.data, &count))
			pci_child_repeats(snapshot, &child);
	}
}

/* Overlapping format files may garble an event, but it must never decode as another die's. */
static int encode_and_decode(const struct pcie_target *target, void *arg)
{
	const struct trip *trip = arg;
	static struct group_note note;
	struct pcie_meaning meaning;
	struct error error;
	int count =
		pcie_encode(trip->machine, trip->unit, target, PCIE_PAYLOAD, note.events, &error);

	note.cpu = trip->unit->cpu;
	note.count = MAX(count, 0);
	if (count > 0 && note.cpu >= 0 && pcie_decode(trip->machine, &note, &meaning) &&
	    meaning.unit->die != trip->unit->die)
		abort();
	return 0;
}

static void describe_functions(const struct pcie_machine *machine)
{
	struct pci_slots slots = { 0 };
	struct buffer labels = { 0 };

	pci_slots_load(&slots, machine->snapshot);
	pci_labels(&labels, machine->snapshot, pci_all(&machine->tree));
	for (size_t i = 0; i < machine->tree.functions.count; i++) {
		const struct pci_function *function = &machine->tree.functions.items[i];

		pci_slot(&slots, &machine->tree, function);
		pci_link_name(pci_link_load(machine->snapshot, function->address, "max"));
		pci_link_bytes_per_s(
			pci_link_load(machine->snapshot, function->address, "current"));
		pci_link_is_silent(machine->snapshot, function->address);
		pci_link_is_emulated(&machine->tree, function);
		pci_is_awake(machine->snapshot, function->address);
		pci_max_payload(machine->snapshot, function->address);
		pci_line_bytes_per_s(machine->snapshot, function->address);
		pci_only_port(pci_below_bus(&machine->tree, function->root_bus));
	}
	buffer_free(&labels);
	pci_slots_free(&slots);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span all = { (const char *)data, size };
	static struct pcie_machine machine;
	struct snapshot snapshot = { 0 };
	struct map_file map = { 0 };
	struct error error;

	load_files(&snapshot, all);
	map_file_parse(&map, all, &error);
	if (!pcie_machine_load(&machine, &snapshot)) {
		map_file_apply(&map, &machine, true, &error);
		describe_functions(&machine);
		for (size_t i = 0; i < machine.units.count; i++)
			pcie_plan(&machine, &machine.units.items[i], PCIE_LEVEL_DEVICE, true,
				  encode_and_decode,
				  &(struct trip){ &machine, &machine.units.items[i] });
	}
	pcie_machine_free(&machine);
	map_file_free(&map);
	snapshot_free(&snapshot);
	return 0;
}
