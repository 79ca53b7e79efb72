/* The list of what a redacted recording may hold. A record that matches no row is left out. */
#include "analyze/privacy/redact.h"

#include "analyze/privacy/rewrite.h"
#include "format/gpu/sensors.h"
#include "format/snapshot.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

struct redactor {
	struct rewriter rewriter;
	struct record_list records;
	/* Most readings repeat the one before, and need not be parsed again. */
	struct snapshot originals, copies;
};

struct allowed {
	unsigned sources; /* a bit for each */
	unsigned kind;
	const char *name; /* a glob for fnmatch(), in which * does not match a slash */
	/* What becomes of the data. With neither of these, it stays as it is. */
	rewrite *rewrite;
	const char *const *lines;
};

#define RUN (1U << SOURCE_RUN)
#define GPU (1U << SOURCE_GPU)
#define PCIE (1U << SOURCE_PCIE)
#define MALI (1U << SOURCE_MALI)
#define PERF (PCIE | 1U << SOURCE_PMU)
#define LINES(...) .lines = ((const char *const[]){ __VA_ARGS__, NULL })
#define PMU "/sys/bus/event_source/devices/*"
#define PCI "/sys/bus/pci/devices/*"
#define NUMBER "+([0-9])"

static const struct allowed allowed[] = {
	{ RUN, RECORD_FILE, "/proc/sys/kernel/hostname", rewrite_host },
	{ RUN, RECORD_FILE, "/proc/sys/kernel/random/boot_id", rewrite_boot_id },
	{ RUN, RECORD_FILE, "/proc/sys/kernel/osrelease" },
	{ RUN, RECORD_NOTE, "recorder", LINES("version:", "arch:", "interval_ns:") },
	{ RUN, RECORD_NOTE, "source/@(gpu|pcie|mali|pmu)", rewrite_source_note },
	{ RUN, RECORD_NOTE, "devcoredump", LINES("name: devcd") },
	{ RUN, RECORD_NOTE, "running", LINES(NULL) },
	{ RUN, RECORD_CLOCK, "clock" },
	{ RUN, RECORD_MARK, "phase", rewrite_mark },
	{ RUN, RECORD_WORK, "work" },

	{ GPU, RECORD_FILE, "/proc/" NUMBER "/fdinfo/" NUMBER, rewrite_fdinfo },
	{ GPU, RECORD_FILE, "/proc/" NUMBER "/comm", rewrite_comm },
	{ GPU, RECORD_FILE, "/proc/" NUMBER "/stat", rewrite_stat },
	{ GPU, RECORD_FILE, "/proc/" NUMBER "/cgroup", rewrite_cgroup },
	{ GPU, RECORD_NOTE, "/proc/" NUMBER "/fd/" NUMBER, LINES("rdev:", "file:") },
	{ GPU, RECORD_NOTE, "scan", LINES("unreadable", "hidden:", "only_pid:") },
	{ GPU, RECORD_LINK, "/sys/dev/char/*" },
	{ GPU, RECORD_LINK, "/sys/dev/char/*/device" },
	{ GPU, RECORD_FILE, "/sys/dev/char/*/device/uevent", LINES("DRIVER=", "PCI_") },

	{ MALI, RECORD_NOTE, "*/params" },
	{ MALI, RECORD_DUMP, "*/dump" },
	{ MALI, RECORD_COUNTS, "*/span" },
	{ MALI, RECORD_ERROR, "*/error" },
	{ MALI, RECORD_FILE, "/sys/class/devfreq/*/@(cur_freq|trans_stat)" },

	{ PERF, RECORD_COUNTS, "counts/*" },
	{ PERF, RECORD_COUNTS, "counts/*/cpu*" },
	{ PERF, RECORD_NOTE, "group/*", rewrite_group },
	{ PERF, RECORD_NOTE, "group/*/cpu*", rewrite_group },
	{ PERF, RECORD_FILE, PMU "/@(type|cpumask|cpus|die" NUMBER "|identifier|bus|bdf_*)" },
	{ PERF, RECORD_FILE, PMU "/@(format|events)/*" },
	{ PERF, RECORD_LINK, PMU },
	{ PERF, RECORD_FILE, "/sys/devices/system/cpu/online" },
	{ PERF, RECORD_FILE, "/sys/devices/system/cpu/*/topology/@(physical_package_id|die_id)" },
	{ PERF, RECORD_FILE, "/sys/devices/system/node/*/cpulist" },
	{ PERF, RECORD_FILE, "/sys/devices/pci*/*/numa_node" },

	{ PCIE, RECORD_FILE, PCI "/net/*/statistics/?x_bytes" },
	{ PCIE, RECORD_FILE, PCI "/virtio*/net/*/statistics/?x_bytes" },
	{ PCIE, RECORD_FILE, PCI "/@(nvme|virtio*)/@(nvme*|block)/*/stat" },
	{ PCIE, RECORD_NOTE, PCI "/net/*", LINES(NULL) },
	{ PCIE, RECORD_NOTE, PCI "/@(nvme|virtio*)/@(nvme*|block|net)/*", LINES(NULL) },
	{ PCIE, RECORD_LINK, PCI },
	{ PCIE, RECORD_LINK, PCI "/driver" },
	{ PCIE, RECORD_FILE, PCI "/@(vendor|device|class|numa_node|*_link_speed|*_link_width)" },
	{ PCIE, RECORD_FILE, PCI "/power/runtime_status" },
	{ PCIE, RECORD_FILE, "/sys/bus/pci/slots/*/address" },
	{ PCIE, RECORD_NOTE, "cpuinfo", LINES("cpu family:", "model:") },
};

/* The table of sensors is the list for these. */
static const struct allowed sensor = { GPU, RECORD_FILE };

static bool is_sensor(struct redactor *redactor, const char *name)
{
	struct span path = span_of(name), folder;

	if (!span_eat(&path, "/sys/"))
		return false;
	while (span_cut(&path, '/', &folder))
		if (gpu_sensor_find(path, &redactor->rewriter.out))
			return true;
	return false;
}

static const struct allowed *find_allowed(struct redactor *redactor, unsigned source,
					  const struct record *record)
{
	bool is_fate = record->kind == RECORD_GONE || record->kind == RECORD_ERROR;

	for (const struct allowed *row = allowed; row < allowed + COUNT_OF(allowed); row++)
		if (row->sources >> source & 1 && (is_fate || row->kind == record->kind) &&
		    !fnmatch(row->name, record->name, FNM_PATHNAME | FNM_EXTMATCH))
			return row;
	if (source == SOURCE_GPU && (is_fate || record->kind == RECORD_FILE) &&
	    is_sensor(redactor, record->name))
		return &sensor;
	return NULL;
}

static void add_data(struct rewriter *rewriter, const struct allowed *row,
		     const struct record *record)
{
	if (record->kind == row->kind && row->rewrite)
		row->rewrite(rewriter, record->data);
	else if (record->kind == row->kind && row->lines)
		rewrite_lines(rewriter, record->data, row->lines);
	else if (record->kind != RECORD_GONE)
		rewrite_unchanged(rewriter, record->data);
}

static int add_record(struct redactor *redactor, const struct allowed *row, struct record record)
{
	int changed = snapshot_apply(&redactor->originals, &record, NULL);
	const struct entry *copy = snapshot_get(&redactor->copies, record.name);
	struct rewriter *rewriter = &redactor->rewriter;
	size_t name_size;

	rewrite_path(rewriter, span_of(record.name));
	buffer_add(&rewriter->out, "", 1);
	name_size = rewriter->out.size;
	if (!changed && copy && copy->kind == record.kind)
		rewrite_unchanged(rewriter, buffer_span(&copy->data));
	else
		add_data(rewriter, row, &record);
	if (changed < 0 || rewriter->out.failed)
		return -ENOMEM;
	record.data = buffer_span(&rewriter->out);
	record.edition = 0;
	span_skip(&record.data, name_size);
	if (snapshot_apply(&redactor->copies, &record, NULL) < 0)
		return -ENOMEM;
	record.name = rewriter->out.data;
	return record_list_add(&redactor->records, &record);
}

int redactor_apply(struct redactor *redactor, struct frame *frame)
{
	if (frame->source == SOURCE_FILES || frame->source >= SOURCE_KNOWN)
		return 0;
	record_list_clear(&redactor->records);
	for (size_t i = 0; i < frame->count; i++) {
		const struct allowed *row =
			find_allowed(redactor, frame->source, &frame->records[i]);

		if (buffer_set(&redactor->rewriter.out, span_of("")) < 0 ||
		    (row && add_record(redactor, row, frame->records[i]) < 0))
			return -ENOMEM;
	}
	frame->records = record_list_get(&redactor->records);
	frame->count = redactor->records.count;
	return 1;
}

struct redactor *redactor_new(void)
{
	return calloc(1, sizeof(struct redactor));
}

void redactor_free(struct redactor *redactor)
{
	if (!redactor)
		return;
	rewriter_free(&redactor->rewriter);
	record_list_free(&redactor->records);
	snapshot_free(&redactor->originals);
	snapshot_free(&redactor->copies);
	free(redactor);
}
