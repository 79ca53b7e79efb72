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

/* As of driver 1.7. The DRM core lets an older one take it, which leaves @state alone. */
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
	/* The lock is checked first; then turning off what we do not own is refused. */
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
 * A dump clears the counters, so one that is tried again has lost its interval. That rules out
 * drmIoctl(), which retries. The kernel also restarts the call unseen after SIGSTOP or the
 * freezer, which cannot be blocked: what gives that away is a second sleep, or a long time.
 * A stop that SIGCONT cancels in time restarts it with neither, so that counts as two sleeps.
 */
int panfrost_dump(int fd, void *into, uint64_t span[MALI_SPAN_WORDS])
{
	struct perfcnt_dump request = { .buf_ptr = (uintptr_t)into };
	int64_t began_ns;
	long sleeps;

	signals_continued(); /* an earlier one did no harm */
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
