/* Rules for -e events on HiSilicon's PCIe PMUs: drivers/perf/hisilicon/hisi_pcie_pmu.c. */
#pragma once

#include "format/perf/group.h"

/*
 * If the driver refuses this event or counts nothing for it, says why and how to fix that. Returns
 * NULL if no such reason is known.
 */
const char *hisilicon_fault(const struct snapshot *snapshot, const struct group_event *event);
/* If the event sums the delays of packets, gives the config of the partner that counts them. */
bool hisilicon_latency_partner(const struct group_event *event, uint64_t *config);
