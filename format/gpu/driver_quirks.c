#include "format/gpu/driver_quirks.h"

#include "format/gpu/kernel.h"

#define ADRENO "/sys/bus/platform/drivers/adreno/"

static const struct driver_quirks driver_quirks[] = {
	/* It prints only the header if a signal interrupts its wait for a lock. */
	{ "amdgpu", .omits_unused_engines = true, .may_print_only_header = true,
	  .only_single_ring = "gfx", .has_product_name = true },
	/* Its total has the heap, and again each buffer that was carved from the heap. */
	{ "amdxdna_accel_driver", .total_memory_parts = { "amdxdna_accel_driver-internal-alloc",
							  "amdxdna_accel_driver-external-alloc" } },
	/* With GuC, intel_context_get_total_runtime_ns() reads only the saved context. */
	{ "i915", .credits_jobs_late = true },
	/* sysfs names the driver of the display controller, of which there are several. */
	{ "msm", .gpu_folder = ADRENO, .credits_jobs_late = true },
	{ "msm_dpu", .gpu_folder = ADRENO, .credits_jobs_late = true },
	{ "msm_mdp", .gpu_folder = ADRENO, .credits_jobs_late = true },
	{ "mdp4", .gpu_folder = ADRENO, .credits_jobs_late = true },
	{ "nvidia", .measured_by = SOURCE_NVIDIA },
	{ "nvidia-drm", .measured_by = SOURCE_NVIDIA },
	/* The first versions with counters had their switch in debugfs, as dri/N/profile. */
	{ "panfrost", .profiling_value = 1, .prints_zero_while_off = true,
	  .counts_waiting_job = true, .credits_jobs_late = true },
	/* The value is a mask: 1 counts cycles, and 2 counts time. */
	{ "panthor", .profiling_value = 3, .credits_jobs_late = true },
	/* PowerVR's vendor module. Some builds of it crash. */
	{ "pvrsrvkm", .read_can_crash = true },
	/* See show_run_ticks() and bo_meminfo() in drm/xe/xe_drm_client.c. */
	{ "xe", .read_wakes_device = true, .credits_jobs_late = true, .active_while_idle = true,
	  .counts_running_job_since = LINUX(6, 15) },
	{ 0 },
};

const struct driver_quirks *driver_quirks_find(struct span driver)
{
	const struct driver_quirks *quirks = driver_quirks;

	while (quirks->driver && !span_is(driver, quirks->driver))
		quirks++;
	return quirks;
}
