#include "format/gpu/kfd.h"

#include <limits.h>
#include <stdio.h>

/* What stands before and after the GPU's id in each file's name. */
static const struct {
	const char *before, *after;
} file_names[KFD_FIGURES] = {
	[KFD_VRAM] = { "vram_", "" },
	[KFD_COPY_US] = { "sdma_", "" },
	[KFD_EVICTED_MS] = { "stats_", "/evicted_ms" },
};

struct kfd_path kfd_path(struct kfd_use use, enum kfd_figure figure)
{
	struct kfd_path path;

	snprintf(path.text, sizeof(path.text), KFD_PROCESSES "%d/%s%u%s", use.pid,
		 file_names[figure].before, use.gpu_id, file_names[figure].after);
	return path;
}

bool kfd_parse_path(struct span path, struct kfd_file *file)
{
	uint64_t pid, gpu_id;
	struct span head;

	if (!span_eat(&path, KFD_PROCESSES) || !span_cut(&path, '/', &head) ||
	    span_to_u64(head, 10, &pid) < 0 || pid > INT_MAX)
		return false;
	for (int figure = 0; figure < KFD_FIGURES; figure++) {
		struct span id = path;

		if (!span_eat(&id, file_names[figure].before) ||
		    (*file_names[figure].after &&
		     !span_eat_suffix(&id, file_names[figure].after)) ||
		    span_to_u64(id, 10, &gpu_id) < 0 || gpu_id > UINT_MAX)
			continue;
		*file = (struct kfd_file){ { (int)pid, (unsigned)gpu_id }, figure };
		return true;
	}
	return false;
}

int64_t kfd_number(const struct snapshot *snapshot, struct kfd_use use, enum kfd_figure figure)
{
	struct span text = snapshot_data(snapshot, RECORD_FILE, "%s", kfd_path(use, figure).text);
	int64_t number;

	return text.size && !span_to_i64(text, &number) && number >= 0 ? number : -1;
}

bool kfd_find_node(const struct snapshot *snapshot, unsigned gpu_id, struct gpu_node *node)
{
	const struct entry *entry;

	snapshot_each(entry, snapshot, KFD_NODES) {
		struct span folder = span_of(entry->name), properties, line;
		uint64_t number;

		if (!span_eat_suffix(&folder, "/gpu_id") ||
		    span_to_u64(buffer_span(&entry->data), 10, &number) < 0 || number != gpu_id)
			continue;
		properties =
			snapshot_data(snapshot, RECORD_FILE, "%.*s/properties", SPAN_ARGS(folder));
		while (properties.size && span_next_line(&properties, &line))
			if (span_eat(&line, "drm_render_minor ") &&
			    !span_to_u64(line, 10, &number) && number <= UINT_MAX) {
				*node = (struct gpu_node){ GPU_MAJOR_DRM, (unsigned)number };
				return true;
			}
	}
	return false;
}
