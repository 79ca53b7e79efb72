#include "format/perf/free_running.h"

/* An event's umask is one of these plus the number of a port. */
#define KIND_INBOUND 0x20
#define KIND_OUTBOUND 0x30

bool free_running_is(const char *pmu)
{
	struct span name = span_of(pmu);

	return span_eat(&name, "uncore_iio_free_running");
}

/*
 * The generations with eight ports count inbound data in units of 32 bytes, and outbound data in no
 * fixed unit. Until April 2025, uncore_snbep.c gave all of these Skylake's 4 bytes. Diamond
 * Rapids, which alone has inb_data_port0, has eight ports too but does count 4 bytes.
 */
void free_running_correct(const struct snapshot *snapshot, const struct group_event *event,
			  struct event_traits *traits)
{
	uint64_t kind;

	if (!free_running_is(event->pmu) || !span_is(traits->unit, "MiB") ||
	    !pmu_file(snapshot, event->pmu, "events/bw_in_port7").data ||
	    pmu_file(snapshot, event->pmu, "events/inb_data_port0").data)
		return;
	kind = pmu_get(snapshot, event->pmu, "umask", &event->attr, 0) & 0xf0;
	if (kind == KIND_INBOUND)
		traits->scale = 32.0 / (1 << 20);
	else if (kind == KIND_OUTBOUND)
		*traits = (struct event_traits){ .scale = 1 };
}
