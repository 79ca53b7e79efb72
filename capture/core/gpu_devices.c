#include "capture/core/gpu_devices.h"

#include "format/base/macros.h"

#include <fcntl.h>
#include <unistd.h>

struct file_name link_basename(int folder_fd, const char *link)
{
	struct file_name name = { "" };
	char target[PATH_MAX];
	ssize_t size = readlinkat(folder_fd, link, target, sizeof(target));

	if (size > 0)
		span_copy(span_basename((struct span){ target, size }), name.text,
			  sizeof(name.text));
	return name;
}

bool driver_is_for_gpu(struct span driver)
{
	/* msm and etnaviv put the node on another device, and nvidia has one only with nvidia-drm.
	 */
	static const char *const drivers[] = { "adreno", "etnaviv-gpu", "nvidia" };

	for (size_t i = 0; i < COUNT_OF(drivers); i++)
		if (span_is(driver, drivers[i]))
			return true;
	return false;
}

bool device_is_gpu(int device_fd)
{
	struct file_name driver = link_basename(device_fd, "driver");

	return faccessat(device_fd, "drm", F_OK, 0) == 0 ||
	       faccessat(device_fd, "accel", F_OK, 0) == 0 ||
	       driver_is_for_gpu(span_of(driver.text));
}
