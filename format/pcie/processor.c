#include "format/pcie/processor.h"

/*
 * The first row that fits is used. tools/perf/pmu-events/arch/x86/mapfile.csv applies the tables of
 * Zen 4 and Zen 5 to Ryzen too, but its fabric differs, so only the server models are taken here.
 */
static const struct {
	unsigned family, first_model, last_model;
	enum processor_kind kind;
} models[] = {
	{ FAMILY_INTEL, 0x00, 0xff, PROCESSOR_INTEL },
	{ FAMILY_INTEL_DIAMOND_RAPIDS, 0x01, 0x01, PROCESSOR_DIAMOND_RAPIDS },
	{ FAMILY_ZEN_1_AND_2, 0x00, 0xff, PROCESSOR_BEFORE_ZEN_4 },
	{ FAMILY_ZEN_3_AND_4, 0x10, 0x1f, PROCESSOR_EPYC_ZEN_4 },
	{ FAMILY_ZEN_3_AND_4, 0xa0, 0xaf, PROCESSOR_EPYC_ZEN_4 },
	{ FAMILY_ZEN_3_AND_4, 0x00, 0x2f, PROCESSOR_BEFORE_ZEN_4 },
	{ FAMILY_ZEN_3_AND_4, 0x40, 0x5f, PROCESSOR_BEFORE_ZEN_4 },
	{ FAMILY_ZEN_3_AND_4, 0x00, 0xff, PROCESSOR_OTHER_ZEN },
	{ FAMILY_ZEN_5_AND_6, 0x00, 0x1f, PROCESSOR_EPYC_ZEN_5 },
	{ FAMILY_ZEN_5_AND_6, 0x00, 0xff, PROCESSOR_OTHER_ZEN },
};

static unsigned number_in(struct span cpuinfo, const char *key)
{
	struct span text;
	uint64_t number;

	if (!cpuinfo.data || !span_field(cpuinfo, key, &text) ||
	    span_to_u64(text, 10, &number) < 0 || number > UINT8_MAX)
		return 0;
	return number;
}

struct processor processor_load(const struct snapshot *snapshot)
{
	struct span cpuinfo = snapshot_data(snapshot, RECORD_NOTE, PCIE_CPUINFO);

	return (struct processor){ number_in(cpuinfo, "cpu family"), number_in(cpuinfo, "model") };
}

enum processor_kind processor_kind(const struct snapshot *snapshot)
{
	struct processor processor = processor_load(snapshot);

	for (size_t i = 0; i < COUNT_OF(models); i++)
		if (processor.family == models[i].family &&
		    processor.model >= models[i].first_model &&
		    processor.model <= models[i].last_model)
			return models[i].kind;
	return PROCESSOR_OTHER;
}

const char *processor_explain_no_pmu(enum processor_kind kind)
{
	switch (kind) {
	case PROCESSOR_INTEL:
		return "virtual machines, desktops and laptops have none; on a Xeon server (Skylake "
		       "or later), modprobe intel_uncore";
	case PROCESSOR_DIAMOND_RAPIDS:
		return "Diamond Rapids has new PCIe PMUs, whose events pcap-rec does not know";
	case PROCESSOR_BEFORE_ZEN_4:
		return "AMD publishes no PCIe events for EPYC or Ryzen processors before Zen 4";
	case PROCESSOR_EPYC_ZEN_4:
	case PROCESSOR_EPYC_ZEN_5:
		return "virtual machines have none; on an EPYC server, modprobe amd-uncore";
	case PROCESSOR_OTHER_ZEN:
		return "AMD's PCIe events are known to hold only for EPYC Zen 4 and Zen 5, and not "
		       "for Ryzen or other models";
	default:
		return "virtual machines and most boards have none; on a Kunpeng, a Grace or a "
		       "DesignWare root port, modprobe hisi_pcie_pmu, arm_cspmu_module or "
		       "dwc_pcie_pmu (which knows Ampere and RK3588 only after Linux 6.12)";
	}
}
