/* What a redacted recording keeps of GPU clients, their processes and the devices. */
#include "analyze/sources/gpu/redact.h"

#include "analyze/base/memory.h"
#include "format/gpu/cgroup.h"
#include "format/gpu/fdinfo.h"
#include "format/gpu/kfd.h"
#include "format/gpu/process.h"
#include "format/gpu/sensors.h"

#include <stdlib.h>

static bool is_made_of(struct span text, const char *characters)
{
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i] || !strchr(characters, text.data[i]))
			return false;
	return true;
}

/* A broker, such as logind, keeps its name: the model needs it to tell who really uses a client. */
void gpu_rewrite_process(struct rewriter *rewriter, struct span name)
{
	if (process_is_broker(name))
		rewrite_unchanged(rewriter, name);
	else
		rewrite_alias(rewriter, "process", name);
}

void gpu_rewrite_comm(struct rewriter *rewriter, struct span text)
{
	gpu_rewrite_process(rewriter, process_parse_comm(text));
	rewrite_add(rewriter, "\n");
}

/* Keeps the state, parent, flags, threads and start. Later fields hold addresses. */
void gpu_rewrite_stat(struct rewriter *rewriter, struct span text)
{
	static const char kept[] = "xx----x----------x-x";
	struct process_stat stat;
	struct span word;

	if (process_parse_stat(text, &stat) < 0)
		return;
	rewrite_up_to(rewriter, &text, stat.comm);
	gpu_rewrite_process(rewriter, stat.comm);
	rewrite_add(rewriter, ")");
	span_skip(&text, 1);
	for (size_t i = 0; kept[i] && span_next_word(&text, &word); i++) {
		rewrite_add(rewriter, " ");
		/* The state is one letter, and the parser has seen that the rest are numbers. */
		word.size = i ? word.size : 1;
		rewrite_unchanged(rewriter, kept[i] == 'x' ? word : span_of("0"));
	}
	rewrite_add(rewriter, "\n");
}

bool gpu_scrub(const struct record *record, struct buffer *out)
{
	struct span name = span_of(record->name);

	if (record->kind != RECORD_FILE || !span_eat_suffix(&name, "/stat") ||
	    !span_eat(&name, "/proc/"))
		return false;
	process_stat_without_addresses(record->data, out);
	return true;
}

/* The two cgroup drivers spell one pod's UID differently. */
static void add_pod(struct rewriter *rewriter, struct span pod)
{
	char *id = cgroup_pod_id(pod);

	need_memory(id);
	rewrite_alias(rewriter, CGROUP_POD_ALIAS, span_of(id));
	free(id);
}

/* Each level gets its own alias, so that the cgroups of one slice still share a prefix. */
void gpu_rewrite_cgroup(struct rewriter *rewriter, struct span text)
{
	struct cgroup_walk walk = { 0 };

	if (!cgroup_find_path(text, &walk.rest))
		return;
	rewrite_add(rewriter, "0::");
	while (cgroup_next_level(&walk)) {
		struct cgroup_owner named = walk.named;

		if (named.pod.size)
			add_pod(rewriter, named.pod);
		if (named.pod.size && named.container.size)
			rewrite_add(rewriter, "/");
		if (named.container.size)
			rewrite_alias(rewriter, CGROUP_CONTAINER_ALIAS, named.container);
		if (!named.pod.size && !named.container.size)
			rewrite_alias(rewriter, "cgroup", walk.level);
		rewrite_add(rewriter, walk.done ? "\n" : "/");
	}
}

static bool is_known_unit(struct span unit)
{
	static const char *const units[] = { "ns", "us", "ms", "Hz", "bytes", "jobs", "%" };

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (span_is(unit, units[i]))
			return true;
	return false;
}

/*
 * Whether a field's value can be neither a name that someone chose, nor an address or a serial
 * number. A bare number could be either of the last two, unless we know its key.
 */
static bool is_harmless(const struct fdinfo_field *field)
{
	struct span text = field->text;

	if (field->kind == FDINFO_CLIENT_NAME)
		return false;
	if (field->kind == FDINFO_DRIVER || field->kind == FDINFO_PDEV)
		return true;
	if (!field->valid)
		return span_eat_suffix(&text, "%") && is_made_of(text, "0123456789. ");
	if (field->unit.size)
		return is_known_unit(field->unit);
	return field->kind != FDINFO_OTHER || !field->value || span_is(field->key, "pasid");
}

static void rewrite_fdinfo(struct rewriter *rewriter, struct span text)
{
	struct fdinfo_field field;
	struct span line;

	for (struct span rest = text; span_next_line(&rest, &line); text = rest) {
		struct span whole = { text.data, text.size - rest.size }; /* with its line end */

		if (!fdinfo_parse_line(line, &field))
			continue;
		if (field.text.size && !is_harmless(&field)) {
			rewrite_up_to(rewriter, &whole, field.text);
			rewrite_alias(rewriter,
				      field.kind == FDINFO_CLIENT_NAME ? "client" : "text",
				      field.text);
		}
		rewrite_unchanged(rewriter, whole);
	}
}

/* The table of sensors says which files of a device may stay. */
static bool is_sensor(const char *name)
{
	struct span path = span_of(name), folder;
	struct buffer sensor_name = { 0 };
	bool found;

	if (!span_eat(&path, "/sys/"))
		return false;
	found = gpu_sensor_find(span_of(name), &sensor_name);
	while (!found && span_cut(&path, '/', &folder))
		found = gpu_sensor_find(path, &sensor_name);
	buffer_free(&sensor_name);
	return found;
}

const struct redact_rule gpu_redact_rules[] = {
	{ RECORD_FILE, "/proc/" GLOB_NUMBER "/fdinfo/" GLOB_NUMBER, rewrite_fdinfo,
	  .by_line = true },
	GPU_PROCESS_REDACT_RULES,
	{ RECORD_NOTE, "/proc/" GLOB_NUMBER "/fd/" GLOB_NUMBER,
	  KEEP_LINES("rdev:", "file:", "process:") },
	{ RECORD_NOTE, "scan",
	  KEEP_LINES("unreadable", "hidden:", "only_pid:", "unseen_",
		     "unwatched:", "uncounted:", "no_kcmp:", "unplaced:") },
	{ RECORD_NOTE, "unfound_opens", KEEP_LINES("count:", "from_ns:") },
	{ RECORD_NOTE, "missed_opens", KEEP_LINES("count:", "from_ns:", "to_ns:") },
	{ RECORD_LINK, "/sys/dev/char/*" },
	{ RECORD_LINK, "/sys/dev/char/*/device" },
	{ RECORD_FILE, "/sys/dev/char/*/device/uevent",
	  KEEP_LINES("DRIVER=", "PCI_", "OF_COMPATIBLE_") },
	{ RECORD_FILE, "/sys/dev/char/*/device/product_name" },
	{ RECORD_LINK, "/sys/bus/platform/drivers/adreno/*" },
	{ RECORD_FILE, KFD_PROCESSES GLOB_NUMBER "/@(vram|sdma)_" GLOB_NUMBER },
	{ RECORD_FILE, KFD_PROCESSES GLOB_NUMBER "/stats_" GLOB_NUMBER "/evicted_ms" },
	{ RECORD_FILE, KFD_NODES GLOB_NUMBER "/gpu_id" },
	{ RECORD_FILE, KFD_NODES GLOB_NUMBER "/properties", KEEP_LINES("drm_render_minor ") },
	{ RECORD_FILE, "/sys/*", .fits = is_sensor },
	{ 0 },
};
