/* NVIDIA's GPUs, from NVML. Their rows go into the tables of the GPU and PCIe modules. */
#include "analyze/module.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/report/findings.h"
#include "analyze/sources/gpu/model/load_summary.h"
#include "analyze/sources/gpu/redact.h"
#include "analyze/sources/gpu/report/offers.h"
#include "analyze/sources/pcie/device_bytes.h"
#include "format/nvidia/answers.h"

#define GPU NVIDIA_GPUS "+([0-9a-f:.])"

extern const struct model nvidia_model;

static void compute_totals(struct import *import)
{
	gpu_load_summarize(import, SOURCE_NVIDIA);
	device_bytes_summarize(import, SOURCE_NVIDIA);
}

static void name_unmeasured_gpus(struct gathering *g)
{
	sqlite3_stmt *row = db_query(g->db,
				     "SELECT device FROM gpu_unmeasured_devices"
				     " WHERE recording = ? AND kind = 'not_measured'",
				     INT(g->report->window.recording));

	while (db_next(g->db, row))
		gpu_offer_description(g, gather_text(g, row, 0), "not measured");
}

static const struct report_part report_parts[] = { { GPU_OFFERS_OPEN + 1, name_unmeasured_gpus },
						   { 0 } };

static const struct problem_kind problem_kinds[] = {
	{ "not_measured", "NVIDIA GPUs were not measured" },
	{ "starting", "NVML was slow to start", .often_brief = true },
	{ "resting", "An idle NVIDIA GPU was left alone, to let it sleep" },
	{ "lost", "An NVIDIA GPU was lost", .fault = true },
	{ "mig", "The load of GPUs with MIG is unknown" },
	{ "no_sample", "Some GPU use by process is unknown", .often_brief = true },
	{ "unnamed", "Some GPU processes could not be named" },
	{ "no_pcie_bytes", "The PCIe bytes of NVIDIA GPUs are unknown" },
	{ "wrap", "Some PCIe bytes of NVIDIA GPUs are unknown", .often_brief = true },
	{ "unplaced", "A GPU process may or may not be a descendant", .has_rule = true },
	{ "unattributed", "Some GPU work belongs to no client", .has_rule = true },
	{ NULL, "Some use of NVIDIA GPUs is unknown" },
	{ 0 },
};

/* With -s gpu, say, the nvidia source has no say, but the pcie source may have seen the GPUs. */
static const struct checkup checkups[] = {
	{ 105, "NVIDIA GPUs",
	  "SELECT 0 FROM pcie_devices WHERE recording = ?1 AND driver = 'nvidia' AND address NOT IN"
	  " (SELECT device FROM gpu_device_load_by_minute WHERE recording = ?1)"
	  " UNION SELECT 0 FROM gpu_unmeasured_devices WHERE recording = ?1 AND kind = 'not_measured'" },
	{ 0 },
};

static void rewrite_uuid(struct rewriter *rewriter, struct span note)
{
	struct span uuid;

	rewrite_lines(rewriter, note, (const char *const[]){ "status:", NULL });
	if (!span_field(note, "text", &uuid))
		return;
	rewrite_add(rewriter, "text: ");
	rewrite_alias(rewriter, "uuid", uuid);
	rewrite_add(rewriter, "\n");
}

static const struct redact_rule redact_rules[] = {
	GPU_PROCESS_REDACT_RULES,
	{ RECORD_NOTE, GPU "/uuid", rewrite_uuid },
	{ RECORD_NOTE, GPU "/name", KEEP_LINES("status:", "text:") },
	{ RECORD_NOTE, GPU, KEEP_LINES("state:") },
	{ RECORD_COUNTS, GPU "/+([a-z_])" },
	{ RECORD_COUNTS, NVIDIA_HOLDERS GLOB_NUMBER },
	{ RECORD_COUNTS, "init" },
	{ RECORD_NOTE, "round", KEEP_LINES(NULL) },
	{ RECORD_NOTE, "unplaced", KEEP_LINES(NULL) },
	/* The loader's message can have a path in it. */
	{ RECORD_NOTE, "library", KEEP_LINES("result:") },
	{ RECORD_NOTE, "driver", KEEP_LINES("status:", "text:") },
	{ RECORD_FILE, "/proc/driver/nvidia/gpus/*/information", KEEP_LINES("Device Minor:") },
	{ RECORD_FILE, PCI_DEVICES "*/@(*_link_speed|*_link_width)" },
	{ RECORD_FILE, PCI_DEVICES "*/power/@(control|runtime_status)" },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 110, "GPU UUIDs", NVIDIA_GPUS "*/uuid", IN_LINES, "text:" },
	{ 110, "GPU UUIDs in /proc", "/proc/driver/nvidia/*", IN_LINES, "GPU UUID:" },
	{ 110, "NVIDIA's processes", "/proc/*/comm", IS_DATA },
	{ 110, "their cgroups", "/proc/*/cgroup", IN_LINES, ":/" },
	{ 0 },
};

const struct module nvidia_module = {
	.model = &nvidia_model,
	.totals = compute_totals,
	.report_parts = report_parts,
	.problem_kinds = problem_kinds,
	.checkups = checkups,
	.redact_rules = redact_rules,
	.identifiers = identifiers,
};
