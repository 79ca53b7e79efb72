/* The processor's model, on which the meaning of a PCIe PMU's events depends. */
#pragma once

#include "format/snapshot.h"

/* The name of the note that holds the processor's family and model, from /proc/cpuinfo. */
#define PCIE_CPUINFO "cpuinfo"

/* The families of Intel and AMD that matter here have different numbers, so no vendor is needed. */
#define FAMILY_INTEL 6
#define FAMILY_INTEL_DIAMOND_RAPIDS 19
#define FAMILY_ZEN_1_AND_2 0x17
#define FAMILY_ZEN_3_AND_4 0x19
#define FAMILY_ZEN_5_AND_6 0x1a

/* Both are 0 if they are unknown, as on Arm. */
struct processor {
	unsigned family, model;
};

enum processor_kind {
	PROCESSOR_OTHER,
	PROCESSOR_INTEL,
	PROCESSOR_DIAMOND_RAPIDS,
	PROCESSOR_BEFORE_ZEN_4,
	PROCESSOR_EPYC_ZEN_4,
	PROCESSOR_EPYC_ZEN_5,
	PROCESSOR_OTHER_ZEN,
};

struct processor processor_load(const struct snapshot *snapshot);
enum processor_kind processor_kind(const struct snapshot *snapshot);
/* Why a machine with this processor may have no PCIe PMU that can be used, and what to do. */
const char *processor_explain_no_pmu(enum processor_kind kind);
