#include "analyze/sources/pcie/model/kernel_bytes.h"

#include "format/pcie/children.h"
#include "format/pcie/device.h"

#include <stdlib.h>

/* A larger rise between two readings means that the counter was reset. */
#define MAX_STEP_BYTES (UINT64_C(1) << 48)

struct pcie_kernel_reading {
	bool valid;
	struct pci_byte_count count;
	int64_t read_ns;
};

/* A counter's file. One that has never held a count, as on some RDMA ports, gets no such entry. */
struct pcie_kernel_file {
	struct pci_child child;
	int index;
	bool was_read; /* in the present round */
	bool is_new;   /* this is its first round */
	struct pcie_kernel_reading before, now;
	double capacity; /* the highest that its function's link had since the last round */
	char name[];
};

/* The files of one function and kind: those in @sorted from @first up to but not including @end. */
struct pcie_kernel_sum {
	size_t first, end;
	struct pci_function function;
	int64_t counter;
	double capacity;
	bool asleep;
};

static struct pcie_kernel_file *add_file(struct pcie_kernel_bytes *bytes, const char *name)
{
	struct pcie_kernel_file *file = allocate(sizeof(*file) + strlen(name) + 1);

	memcpy(file->name, name, strlen(name) + 1);
	file->index = pci_counter_parse(span_of(file->name), &file->child);
	file->is_new = true;
	map_put(&bytes->files, span_of(file->name), file);
	bytes->outdated = true;
	return file;
}

bool pcie_kernel_bytes_read(struct pcie_kernel_bytes *bytes, const struct record *record)
{
	struct pcie_kernel_file *file = map_get(&bytes->files, span_of(record->name));
	struct pcie_kernel_reading reading = { .read_ns = record->time_ns };
	struct pci_child child = file ? file->child : (struct pci_child){ 0 };
	int index = file ? file->index : pci_counter_parse(span_of(record->name), &child);

	if (index < 0)
		return false;
	if (record->kind == RECORD_GONE) {
		free(map_remove(&bytes->files, span_of(record->name)));
		bytes->outdated = true;
		return true;
	}
	reading.valid = record->kind == RECORD_FILE &&
			pci_counter_read(child.basis, index, record->data, &reading.count);
	if (!file && !reading.valid)
		return true;
	file = file ?: add_file(bytes, record->name);
	file->now = reading;
	file->was_read = bytes->in_round = true;
	return true;
}

static int compare_files(const void *left, const void *right)
{
	const struct pcie_kernel_file *const *a = left, *const *b = right;
	const struct pci_child *x = &(*a)->child, *y = &(*b)->child;

	if (x->address != y->address)
		return x->address < y->address ? -1 : 1;
	return (int)x->basis - (int)y->basis;
}

/* A virtual function, or one that is asleep, has no reading of its link. The port above it has. */
static double capacity_of(const struct snapshot *snapshot, const struct pci_function *function)
{
	struct pci_link link = pci_link_load(snapshot, function->address, "current");

	if (!link.width || !pci_is_awake(snapshot, function->address))
		link = pci_link_load(snapshot, function->parent, "current");
	return pci_link_bytes_per_s(link);
}

static void add_sum(struct pcie_kernel_bytes *bytes, size_t first,
		    const struct pci_function *function, const struct snapshot *snapshot)
{
	struct pci_name address = pci_address_name(function->address);
	struct pci_name bus = pci_bus_name(function->root_bus);
	const char *basis = pci_child_kinds[bytes->sorted.items[first]->child.basis].basis;

	*APPEND(bytes->sums) = (struct pcie_kernel_sum){
		.first = first,
		.function = *function,
		.counter = device_bytes_counter(
			bytes->output, &(struct device_counter){ address.text, basis, bus.text }),
		.capacity = capacity_of(snapshot, function),
		.asleep = !pci_is_awake(snapshot, function->address),
	};
}

static void find_sums(struct pcie_kernel_bytes *bytes, const struct pci_tree *tree,
		      const struct snapshot *snapshot)
{
	struct pcie_kernel_file *file, **sorted;

	bytes->sorted.count = bytes->sums.count = 0;
	for (size_t cursor = 0; (file = map_next(&bytes->files, &cursor));)
		if (pci_find(tree, file->child.address) &&
		    !pci_child_repeats(snapshot, &file->child))
			*APPEND(bytes->sorted) = file;
	sorted = bytes->sorted.items;
	if (bytes->sorted.count)
		qsort(sorted, bytes->sorted.count, sizeof(*sorted), compare_files);
	for (size_t i = 0; i < bytes->sorted.count; i++) {
		struct pcie_kernel_sum *sum;

		if (!i || compare_files(&sorted[i - 1], &sorted[i]))
			add_sum(bytes, i, pci_find(tree, sorted[i]->child.address), snapshot);
		sum = &bytes->sums.items[bytes->sums.count - 1];
		sum->end = i + 1;
		sorted[i]->capacity = MAX(sorted[i]->capacity, sum->capacity);
	}
	bytes->outdated = false;
}

/* Adds a file's rise to @interval. Returns false if the rise is unknown. */
static bool add_rise(const struct pcie_kernel_file *file, struct device_interval *interval)
{
	uint64_t to_host = file->now.count.to_host - file->before.count.to_host;
	uint64_t to_device = file->now.count.to_device - file->before.count.to_device;

	if (!file->was_read || !file->before.valid || !file->now.valid ||
	    to_host > MAX_STEP_BYTES - interval->to_host ||
	    to_device > MAX_STEP_BYTES - interval->to_device)
		return false;
	interval->to_host += (int64_t)to_host;
	interval->to_device += (int64_t)to_device;
	interval->skew_ns = file->now.read_ns - file->before.read_ns - interval->dt_ns;
	return true;
}

static void store_sum(const struct pcie_kernel_bytes *bytes, const struct pcie_kernel_sum *sum,
		      struct pcie_links *links, struct import *import, int64_t now_ns)
{
	struct device_interval interval = { bytes->round_ns, now_ns - bytes->round_ns };
	const struct pci_child *unknown = NULL;
	bool any = false;

	for (size_t i = sum->first; i < sum->end; i++) {
		const struct pcie_kernel_file *file = bytes->sorted.items[i];

		if (file->is_new)
			continue;
		any = true;
		interval.link_bytes_per_s = MAX(interval.link_bytes_per_s, file->capacity);
		/* The recorder does not read a sleeping card, which moves nothing. */
		if ((file->was_read || !sum->asleep) && !add_rise(file, &interval))
			unknown = &file->child;
	}
	if (unknown) {
		interval.to_device = interval.to_host = UNKNOWN;
		import_problem(
			import, SOURCE_PCIE, "device_bytes", interval.t_ns, interval.dt_ns,
			"The bytes of %.*s (%s) are unknown: the kernel's counter was reset, "
			"is full or could not be read; the kernel's log may say why",
			SPAN_ARGS(unknown->name), pci_address_name(unknown->address).text);
	}
	if (any)
		device_bytes_add(bytes->output, sum->counter, &interval);
	if (any && !unknown)
		pcie_links_note_own_load(
			links, &sum->function,
			(struct pcie_load){ interval.t_ns, interval.dt_ns,
					    (double)MAX(interval.to_host, interval.to_device) *
						    NS_PER_S / (double)interval.dt_ns });
}

/* This round's readings become the start of the next span. */
static void start_span(struct pcie_kernel_bytes *bytes, int64_t now_ns)
{
	struct pcie_kernel_file *file;

	for (size_t cursor = 0; (file = map_next(&bytes->files, &cursor));) {
		file->before = file->now;
		if (!file->was_read)
			file->before.read_ns = now_ns;
		file->was_read = file->is_new = false;
	}
	for (size_t i = 0; i < bytes->sums.count; i++)
		for (size_t n = bytes->sums.items[i].first; n < bytes->sums.items[i].end; n++)
			bytes->sorted.items[n]->capacity = bytes->sums.items[i].capacity;
	bytes->round_ns = now_ns;
}

void pcie_kernel_bytes_step(struct pcie_kernel_bytes *bytes, const struct pci_tree *tree,
			    struct pcie_links *links, bool changed, struct import *import,
			    const struct step *step)
{
	bytes->output = bytes->output ?: device_bytes_new(import, SOURCE_PCIE);
	if (changed || bytes->outdated)
		find_sums(bytes, tree, step->snapshot);
	if (!step->dt_ns && !step->between)
		bytes->unbroken = false;
	if (!bytes->in_round)
		return;
	if (bytes->unbroken && !step->carried && step->now_ns > bytes->round_ns)
		for (size_t i = 0; i < bytes->sums.count; i++)
			store_sum(bytes, &bytes->sums.items[i], links, import, step->now_ns);
	start_span(bytes, step->now_ns);
	bytes->in_round = false;
	/* A carried reading was taken at some earlier time, so no rise can be measured from it. */
	bytes->unbroken = !step->carried;
}

void pcie_kernel_bytes_finish(struct pcie_kernel_bytes *bytes)
{
	if (bytes->output)
		device_bytes_finish(bytes->output);
}

void pcie_kernel_bytes_free(struct pcie_kernel_bytes *bytes)
{
	device_bytes_free(bytes->output);
	map_free(&bytes->files, free);
	free(bytes->sorted.items);
	free(bytes->sums.items);
}
