#include "format/pcie/map_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define EXAMPLE "a line has a die, a PMU and a root bus, as in: die0 uncore_iio_5 0000:48"
#define MAX_LINE 256

/*
 * Converts a line to lower case, and turns each no-break space, comma and semicolon into a plain
 * space. Text pasted from a web page or saved from a spreadsheet has those.
 */
static struct span normalize(struct span line, char text[MAX_LINE])
{
	size_t size = 0;

	while (line.size && size < MAX_LINE) {
		char c = ' ';

		if (!span_eat(&line, "\xc2\xa0") && !span_eat(&line, ",") &&
		    !span_eat(&line, ";")) {
			c = (char)tolower((unsigned char)*line.data);
			span_skip(&line, 1);
		}
		if (c != ' ' || (size && text[size - 1] != ' '))
			text[size++] = c;
	}
	return span_trim((struct span){ text, size });
}

static int parse_line(struct span text, struct map_line *line, struct error *error)
{
	struct span rest = text, die, pmu, bus, extra;
	uint64_t number;

	if (!span_next_word(&rest, &die) || !span_next_word(&rest, &pmu) ||
	    !span_next_word(&rest, &bus) || span_next_word(&rest, &extra))
		return error_set(error, -EINVAL, "line %u: cannot read '%.*s'; " EXAMPLE,
				 line->number, SPAN_ARGS(text));
	rest = die;
	span_eat(&rest, "die");
	if (span_to_u64(rest, 10, &number) < 0 || number >= CPUS_LIMIT)
		return error_set(error, -EINVAL, "line %u: '%.*s' is not a die; " EXAMPLE,
				 line->number, SPAN_ARGS(die));
	line->die = number;
	if (!span_copy(pmu, line->pmu, sizeof(line->pmu)) || !pcie_names_stack(line->pmu))
		return error_set(
			error, -EINVAL,
			"line %u: '%.*s' is not an IIO PMU, nor an I/O block such as amd_df/io0; " EXAMPLE,
			line->number, SPAN_ARGS(pmu));
	rest = bus;
	span_eat(&rest, "pci");
	line->root_bus = pci_parse_bus(rest);
	if (line->root_bus == PCI_NONE)
		return error_set(error, -EINVAL, "line %u: '%.*s' is not a root bus; " EXAMPLE,
				 line->number, SPAN_ARGS(bus));
	return 0;
}

static int add_line(struct map_file *file, const struct map_line *line, struct error *error)
{
	for (size_t i = 0; i < file->lines.count; i++) {
		const struct map_line *other = &file->lines.items[i];
		bool same_stack = other->die == line->die && !strcmp(other->pmu, line->pmu);
		bool same_bus = other->root_bus == line->root_bus;

		if (same_stack && same_bus)
			return 0;
		if (same_stack || same_bus)
			return error_set(
				error, -EINVAL,
				"line %u: line %u already ties die%d %s to %s; a stack has "
				"one root bus, and a root bus one stack",
				line->number, other->number, other->die, other->pmu,
				pci_bus_name(other->root_bus).text);
	}
	if (file->lines.count == PCIE_MAX_UNITS)
		return error_set(error, -EINVAL, "line %u: more than %d stacks", line->number,
				 PCIE_MAX_UNITS);
	if (ARRAY_ADD(file->lines, *line) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

int map_file_parse(struct map_file *file, struct span text, struct error *error)
{
	struct map_line line = { 0 };
	struct span rest, words;
	int r = 0;

	if (text.size > MAP_FILE_MAX_SIZE)
		return error_set(error, -EINVAL, "it has over 1 MiB, so it is no map");
	if (!span_trim(text).size)
		return error_set(error, -EINVAL, "it is empty; " EXAMPLE);
	if (memchr(text.data, 0, text.size))
		return error_set(error, -EINVAL, "it is UTF-16 or not text; save it as UTF-8");
	while (!r && span_next_line(&text, &rest)) {
		char clean[MAX_LINE];

		line.number++;
		span_eat(&rest, "\xef\xbb\xbf");
		span_cut(&rest, '#', &words);
		words = normalize(words, clean);
		if (!words.size)
			continue;
		r = parse_line(words, &line, error);
		if (!r)
			r = add_line(file, &line, error);
	}
	return r;
}

void map_file_print(struct buffer *out, const struct map_file *file)
{
	for (size_t i = 0; i < file->lines.count; i++)
		buffer_printf(out, "die%d %s %s\n", file->lines.items[i].die,
			      file->lines.items[i].pmu,
			      pci_bus_name(file->lines.items[i].root_bus).text);
}

void map_file_free(struct map_file *file)
{
	free(file->lines.items);
	*file = (struct map_file){ 0 };
}

static struct pcie_unit *find_stack(struct pcie_machine *machine, const struct map_line *line)
{
	for (size_t i = 0; i < machine->units.count; i++)
		if (machine->units.items[i].die == line->die &&
		    !strcmp(machine->units.items[i].pmu, line->pmu))
			return &machine->units.items[i];
	return NULL;
}

static int check_line(const struct pcie_machine *machine, const struct map_line *line,
		      const struct pcie_unit *stack, struct error *error)
{
	const struct pcie_unit *owner = pcie_unit_above(machine, line->root_bus, PCI_NONE);
	const struct die *die = pcie_die_of_bus(machine, line->root_bus);
	struct pci_range below = pci_below_bus(&machine->tree, line->root_bus);
	struct pci_name bus = pci_bus_name(line->root_bus);

	if (!stack)
		return error_set(error, -EINVAL, "line %u: the machine has no %s on die%d",
				 line->number, line->pmu, line->die);
	if (below.begin == below.end)
		return error_set(error, -EINVAL, "line %u: the machine has no root bus %s",
				 line->number, bus.text);
	if (stack->mapping == PCIE_MAPPED_BY_KERNEL)
		owner = stack;
	if (owner && owner->mapping == PCIE_MAPPED_BY_KERNEL &&
	    (owner != stack || owner->root_bus != line->root_bus))
		return error_set(error, -EINVAL, "line %u: the kernel ties die%d %s to %s",
				 line->number, owner->die, owner->pmu,
				 pci_bus_name(owner->root_bus).text);
	if (die && die->number != line->die)
		return error_set(error, -EINVAL,
				 "line %u: by its NUMA node, root bus %s is on die%d, not die%d",
				 line->number, bus.text, die->number, line->die);
	return 0;
}

static void tie(struct pcie_machine *machine, struct pcie_unit *stack, int64_t root_bus)
{
	for (size_t i = 0; i < machine->units.count; i++) {
		struct pcie_unit *unit = &machine->units.items[i];

		if (unit->family->stacks && unit->root_bus == root_bus) {
			unit->root_bus = PCI_NONE;
			unit->mapping = PCIE_UNMAPPED;
		}
	}
	stack->root_bus = root_bus;
	stack->mapping = PCIE_MAPPED_BY_USER;
}

int map_file_apply(const struct map_file *file, struct pcie_machine *machine, bool lenient,
		   struct error *error)
{
	for (size_t i = 0; i < file->lines.count; i++) {
		struct pcie_unit *stack = find_stack(machine, &file->lines.items[i]);
		int r = check_line(machine, &file->lines.items[i], stack, error);

		if (r < 0 && !lenient)
			return r;
		if (!r && stack->mapping != PCIE_MAPPED_BY_KERNEL)
			tie(machine, stack, file->lines.items[i].root_bus);
	}
	return 0;
}
