#include "format/perf/refusal.h"

#include <errno.h>
#include <linux/perf_event.h>

static const char *invalid_reason(const struct pmu_attr *attr, bool joined)
{
	if (joined)
		return "the kernel calls it invalid in this group, which must be of one PMU and fit "
		       "its counters at once; take it out of the braces";
	/*
	 * A core driver's table of cache events has -1 for a meaningless event, which gives EINVAL.
	 * It has 0 for an event that the processor lacks, which gives EOPNOTSUPP or ENOENT.
	 */
	if (attr->type == PERF_TYPE_HW_CACHE)
		return "that event is meaningless: this cache has no such operation";
	return "the driver calls it invalid; check its terms, and that it has every filter it needs";
}

const char *refusal_reason(int error, const struct pmu_attr *attr, bool joined)
{
	switch (error) {
	case EACCES:
	case EPERM:
		return "not permitted; run as root or with CAP_PERFMON, or set "
		       "kernel.perf_event_paranoid to 0 (at Debian's level 3, CAP_PERFMON is not "
		       "enough; a container must also allow perf_event_open)";
	case EMFILE:
	case ENFILE:
		return "out of file descriptors, of which each event takes one on each CPU; raise "
		       "the limit (ulimit -n) or count fewer events";
	case ENOENT:
	case EOPNOTSUPP:
		return "this PMU lacks that event; --list-events shows what it has";
	case EINVAL:
		return invalid_reason(attr, joined);
	case ENODEV:
	case ENXIO:
		return "the CPU is offline, or the PMU is absent from it";
	case EBUSY:
	case ENOSPC:
		return "the PMU has no free counter; stop its other users or count fewer events";
	case E2BIG:
		return "this kernel has no config3, which came with Linux 6.3";
	case ENOSYS:
		return "this kernel was built without CONFIG_PERF_EVENTS";
	default:
		return strerror(error);
	}
}
