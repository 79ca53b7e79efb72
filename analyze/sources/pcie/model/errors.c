#include "analyze/sources/pcie/model/errors.h"

#include "format/pcie/aer.h"
#include "format/pcie/device.h"

#include <stdlib.h>

/* More errors than this between two readings is a bad reading, and would overflow SQLite's sums. */
#define MAX_RISE (UINT64_C(1) << 40)
/* The kernel's files have at most 33 lines. */
#define MAX_LINES 64

struct error_file {
	struct buffer text;
	char name[];
};

/* What the rows from one reading of one file have in common. */
struct error_rows {
	struct import *import;
	int64_t t_ns, dt_ns;
	struct pci_name address;
	const char *severity;
	struct buffer label;
};

bool pcie_errors_are_in(const struct record *record)
{
	struct span name = span_basename(span_of(record->name));

	return span_eat(&name, "aer_dev_") || span_eat(&name, "aer_rootport_");
}

/* The kernel leaves out the line of a nameless kind while its count is 0. */
static uint64_t count_in(struct span text, struct span kind)
{
	struct aer_count line;

	for (int i = 0; i < MAX_LINES && aer_next_count(&text, &line); i++)
		if (span_equal(line.kind, kind))
			return line.count;
	return 0;
}

static void store_rise(const struct error_rows *rows, struct span kind, uint64_t rise)
{
	db_run(rows->import->db,
	       "INSERT INTO stored_pcie_errors (recording, t_ns, dt_ns, address, severity, kind,"
	       " count, label) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(rows->import->recording), INT(rows->t_ns), INT(rows->dt_ns),
	       TEXT(rows->address.text), TEXT(rows->severity), SPAN(kind), INT(rise),
	       TEXT(rows->label.data));
}

/* A count that fell belongs to a device that was removed and found again, and started from 0. */
static void store_rises(const struct error_rows *rows, struct span before, struct span now)
{
	uint64_t named = 0, total = 0;
	struct aer_count line;

	for (int i = 0; i < MAX_LINES && aer_next_count(&now, &line); i++) {
		uint64_t was = count_in(before, line.kind);
		uint64_t rise = line.count >= was ? line.count - was : line.count;

		if (!rise || rise > MAX_RISE)
			continue;
		*(line.is_total ? &total : &named) += rise;
		if (!line.is_total)
			store_rise(rows, line.kind, rise);
	}
	if (total > named)
		store_rise(rows, span_of("other"), total - named);
}

/* A bridge gets the label of the card on its link, and none if that link leads to a switch. */
static void find_label(struct buffer *label, const struct pci_tree *tree,
		       const struct snapshot *snapshot, int64_t address)
{
	const struct pci_function *function = pci_find(tree, address);
	struct pci_range range;
	int64_t port;

	if (!function)
		return;
	if (function->role == PCI_ENDPOINT) {
		pci_label(label, snapshot, function);
		return;
	}
	port = function->depth % 2 ? function->link_port : address;
	range = pci_below_port(tree, function->depth ? function->root_port : address);
	while (range.begin != range.end &&
	       (range.begin->role != PCI_ENDPOINT || range.begin->link_port != port))
		range.begin++;
	if (range.begin != range.end)
		pci_label(label, snapshot, range.begin);
}

static void file_free(void *pointer)
{
	struct error_file *file = pointer;

	if (file)
		buffer_free(&file->text);
	free(file);
}

static struct error_file *add_file(struct pcie_errors *errors, const char *name)
{
	struct error_file *file = allocate(sizeof(*file) + strlen(name) + 1);

	memcpy(file->name, name, strlen(name) + 1);
	map_put(&errors->files, span_of(file->name), file);
	return file;
}

void pcie_errors_step(struct pcie_errors *errors, const struct pci_tree *tree,
		      struct import *import, const struct step *step, int64_t before_ns)
{
	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;
		int64_t address, t_ns = step->dt_ns ? step->t_ns : before_ns;
		const struct aer_severity *severity =
			aer_parse_path(span_of(record->name), &address);
		struct error_file *file =
			severity ? map_get(&errors->files, span_of(record->name)) : NULL;

		if (file && record->kind == RECORD_GONE)
			file_free(map_remove(&errors->files, span_of(record->name)));
		if (!severity || record->kind != RECORD_FILE)
			continue;
		/* A file's first reading holds the errors from before, and is only a start. */
		if (file) {
			struct error_rows rows = { import, t_ns, step->now_ns - t_ns,
						   pci_address_name(address), severity->name };

			find_label(&rows.label, tree, step->snapshot, address);
			store_rises(&rows, buffer_span(&file->text), record->data);
			buffer_free(&rows.label);
		}
		buffer_set(&(file ?: add_file(errors, record->name))->text, record->data);
	}
}

void pcie_errors_free(struct pcie_errors *errors)
{
	map_free(&errors->files, file_free);
}
