#include "capture/sources/mali/panfrost.h"

#include "capture/core/signals.h"
#include "capture/core/source.h"
#include "format/mali/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <xf86drm.h>

/* From include/uapi/drm/panfrost_drm.h, which not every distribution ships. */
enum {
	PANFROST_GET_PARAM = 0x04,
	PANFROST_PERFCNT_ENABLE = 0x06,
	PANFROST_PERFCNT_DUMP = 0x07,
};

struct get_param {
	uint32_t param, pad;
	uint64_t value;
};

struct perfcnt_enable {
	uint32_t enable, counterset;
};

/* The layout of driver version 1.7. An older driver accepts it too, and leaves @state unchanged. */
struct perfcnt_dump {
	uint64_t buf_ptr;
	uint32_t state, pad;
};

#define IOCTL_PERFCNT_DUMP DRM_IOWR(DRM_COMMAND_BASE + PANFROST_PERFCNT_DUMP, struct perfcnt_dump)

int panfrost_check(int fd)
{
	drmVersionPtr version = drmGetVersion(fd);
	bool ours = version && version->name && !strcmp(version->name, "panfrost");

	drmFreeVersion(version);
	return ours ? 0 : -ENODEV;
}

void panfrost_params(int fd, struct buffer *text)
{
	for (size_t i = 0; i < MALI_PARAMS; i++) {
		struct get_param request = { .param = mali_params[i].id };

		if (drmCommandWriteRead(fd, PANFROST_GET_PARAM, &request, sizeof(request)) == 0)
			buffer_printf(text, "%s: 0x%" PRIx64 "\n", mali_params[i].name,
				      request.value);
	}
}

static int set_enabled(int fd, bool enable)
{
	struct perfcnt_enable request = { .enable = enable };

	return drmCommandWrite(fd, PANFROST_PERFCNT_ENABLE, &request, sizeof(request));
}

int panfrost_probe(int fd)
{
	/*
	 * Try to disable the counters. The driver returns ENOSYS if they are locked. Otherwise it
	 * returns EINVAL, because this file does not own them, and nothing changes.
	 */
	int r = set_enabled(fd, false);

	return r == -EINVAL ? 0 : r;
}

int panfrost_enable(int fd)
{
	return set_enabled(fd, true);
}

static long thread_sleeps(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

/*
 * A dump clears the counters, so if the ioctl runs twice, the interval's counts are lost. That
 * rules out drmIoctl(), which retries. But the kernel also restarts the call, without telling us,
 * after SIGSTOP or the freezer, neither of which we can block.
 *
 * So we record how long the call took and how often the thread slept: a long time or a second sleep
 * reveals a restart. If SIGCONT cancels a stop before it takes effect, the call restarts with
 * neither sign. We therefore count a SIGCONT as two sleeps.
 */
int panfrost_dump(int fd, void *into, uint64_t span[MALI_SPAN_WORDS])
{
	struct perfcnt_dump request = { .buf_ptr = (uintptr_t)into };
	int64_t began_ns;
	long sleeps;

	signals_continued(); /* discard a SIGCONT from before the dump, which did no harm */
	sleeps = thread_sleeps();
	began_ns = now_ns();
	if (ioctl(fd, IOCTL_PERFCNT_DUMP, &request) < 0)
		return -errno;
	span[MALI_SPAN_TO_NS] = began_ns;
	span[MALI_SPAN_TOOK_NS] = now_ns() - began_ns;
	span[MALI_SPAN_SLEEPS] = thread_sleeps() - sleeps + (signals_continued() ? 2 : 0);
	span[MALI_SPAN_STATE] = request.state;
	return 0;
}
