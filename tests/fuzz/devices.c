/*
 * Gives any bytes to the parsers of what a GPU says of itself and of its users: gpu_metrics,
 * cgroups, KFD's files and NVML's answers. For those that read a snapshot, the input is split at
 * each '|' into records "KIND NAME CONTENT", where KIND is f for a file, n for a note and c for
 * counts.
 */
#include "format/gpu/amdgpu_metrics.h"
#include "format/gpu/cgroup.h"
#include "format/gpu/kfd.h"
#include "format/gpu/sensors.h"
#include "format/nvidia/answers.h"

#include <math.h>
#include <stdlib.h>

#define ADDRESS "0000:19:00.0"

/* Residencies need two readings, so the second half of the input is another one. */
static void read_metrics(struct span data)
{
	struct amdgpu_metrics first, second;

	if (!amdgpu_metrics_parse(data, &first))
		return;
	amdgpu_metrics_reasons(&first, NULL, NAN);
	span_skip(&data, data.size / 2);
	if (amdgpu_metrics_parse(data, &second))
		amdgpu_metrics_reasons(&second, &first, 100);
}

static bool lies_in(struct span part, struct span whole)
{
	return !part.size ||
	       (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

/* Redaction replaces a container's and a pod's id in place, so each must be within its level. */
static void read_cgroup(struct span text)
{
	struct cgroup_walk walk = { text };

	cgroup_find_path(text, &walk.rest);
	free(cgroup_pod_id(cgroup_owner_of(walk.rest).pod));
	while (cgroup_next_level(&walk))
		if (!lies_in(walk.named.pod, walk.level) ||
		    !lies_in(walk.named.container, walk.level))
			abort();
}

static void load_records(struct snapshot *snapshot, struct span rest)
{
	struct span content, kind, name;
	char path[256];

	while (span_next(&rest, '|', &content)) {
		struct record record = { RECORD_FILE, path };

		if (!span_cut(&content, ' ', &kind) || !span_cut(&content, ' ', &name))
			continue;
		span_copy(name, path, sizeof(path));
		if (span_is(kind, "n"))
			record.kind = RECORD_NOTE;
		/* The decoder gives counts only as whole words. */
		if (span_is(kind, "c")) {
			record.kind = RECORD_COUNTS;
			content.size -= content.size % sizeof(uint64_t);
		}
		record.data = content;
		snapshot_apply(snapshot, &record, NULL);
	}
}

static void read_kfd(const struct snapshot *snapshot)
{
	const struct entry *entry;
	struct kfd_file file;

	snapshot_each(entry, snapshot, KFD_PROCESSES) {
		if (!kfd_parse_path(span_of(entry->name), &file))
			continue;
		kfd_number(snapshot, file.use, file.figure);
		kfd_find_node(snapshot, file.use.gpu_id, &(struct gpu_node){ 0 });
	}
}

static void read_nvml(const struct snapshot *snapshot)
{
	const struct entry *entry;
	struct error why;

	nvidia_state(snapshot, ADDRESS);
	nvidia_has_lists(snapshot, ADDRESS);
	nvidia_has_mig(snapshot, ADDRESS);
	nvidia_minor(snapshot, ADDRESS);
	nvidia_is_starting(snapshot, ADDRESS);
	nvidia_explain(snapshot, ADDRESS, &why);
	nvidia_throttle_reasons(words_get(nvidia_answer(snapshot, ADDRESS, "reasons").words, 0));
	if (nvidia_wrap_ns(snapshot, pci_parse_address(span_of(ADDRESS))) <= 0)
		abort();
	snapshot_each(entry, snapshot, NVIDIA_HOLDERS)
		nvidia_holders_minor(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span all = { (const char *)data, size };
	struct snapshot snapshot = { 0 };

	read_metrics(all);
	read_cgroup(all);
	gpu_clock_list_highest(all, &(int64_t){ 0 });
	gpu_clock_list_current(all, &(int64_t){ 0 });
	gpu_cooled_device(all);
	throttle_flag_reason(all);
	nvidia_process_size(all);
	nvidia_parse_answer(all);
	load_records(&snapshot, all);
	read_kfd(&snapshot);
	read_nvml(&snapshot);
	snapshot_free(&snapshot);
	return 0;
}
