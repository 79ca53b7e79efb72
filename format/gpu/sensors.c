#include "format/gpu/sensors.h"

#define MAX_WILDCARDS 2
#define HWMON "hwmon/hwmon*/"

/* amdgpu's pcie_bw is left out on purpose, because reading it blocks for a second. */
const struct gpu_sensor gpu_sensors[] = {
	{ NULL, "power/runtime_status", "runtime_status", NULL, 1, SENSOR_WORD },
	{ NULL, "profiling", "profiling", NULL, 1 },
	{ NULL, "devfreq/*/cur_freq", "frequency", "Hz", 1 },

	/* drm/amd/pm/amdgpu_pm.c and drm/amd/amdgpu/amdgpu_vram_mgr.c */
	{ "amdgpu", "gpu_busy_percent", "gpu_busy_percent", "%", 1, .wakes = true },
	{ "amdgpu", "mem_busy_percent", "mem_busy_percent", "%", 1, .wakes = true },
	{ "amdgpu", "vcn_busy_percent", "vcn_busy_percent", "%", 1, .wakes = true },
	{ "amdgpu", HWMON "freq1_input", "frequency", "Hz", 1, .wakes = true },
	{ "amdgpu", HWMON "freq2_input", "memory_frequency", "Hz", 1, .wakes = true },
	{ "amdgpu", HWMON "power*_average", "power$2_average", "W", 1e-6, .wakes = true },
	{ "amdgpu", HWMON "power*_input", "power$2", "W", 1e-6, .wakes = true },
	{ "amdgpu", HWMON "temp*_input", "temperature$2", "C", 1e-3, .wakes = true },
	{ "amdgpu", "mem_info_vram_used", "vram_used", "bytes", 1 },
	{ "amdgpu", "mem_info_gtt_used", "gtt_used", "bytes", 1 },

	/* drm/i915/gt/intel_gt_sysfs_pm.c and drm/i915/i915_hwmon.c */
	{ "i915", "drm/card*/gt_act_freq_mhz", "frequency", "Hz", 1e6 },
	{ "i915", HWMON "energy*_input", "power$2", "W", 1e-6, SENSOR_RATE, true },
	{ "i915", HWMON "temp*_input", "temperature$2", "C", 1e-3, .wakes = true },

	/* drm/xe/xe_gt_freq.c and drm/xe/xe_hwmon.c. GTs are numbered across tiles. */
	{ "xe", "tile0/gt0/freq0/act_freq", "frequency", "Hz", 1e6, .wakes = true },
	{ "xe", "tile*/gt1/freq0/act_freq", "gt1_frequency", "Hz", 1e6, .wakes = true },
	{ "xe", HWMON "energy*_input", "power$2", "W", 1e-6, SENSOR_RATE, true },
	{ "xe", HWMON "temp*_input", "temperature$2", "C", 1e-3, .wakes = true },

	/* accel/ivpu/ivpu_sysfs.c. A read holds up job submission, so once a second is enough. */
	{ "intel_vpu", "npu_busy_time_us", "npu_busy_percent", "%", 1e-4, SENSOR_RATE },
	{ 0 },
};

/* A '*' matches up to the first '/', or the first byte that equals what follows it in @pattern. */
static bool match(const char *pattern, struct span path, struct span *wildcards)
{
	for (; *pattern; pattern++) {
		size_t size = 0;

		if (*pattern != '*') {
			if (!path.size || path.data[0] != *pattern)
				return false;
			span_skip(&path, 1);
			continue;
		}
		while (size < path.size && path.data[size] != pattern[1] && path.data[size] != '/')
			size++;
		*wildcards++ = (struct span){ path.data, size };
		span_skip(&path, size);
	}
	return !path.size;
}

const struct gpu_sensor *gpu_sensor_find(struct span path, struct buffer *name)
{
	for (const struct gpu_sensor *sensor = gpu_sensors; sensor->pattern; sensor++) {
		struct span wildcards[MAX_WILDCARDS] = { 0 };

		if (!match(sensor->pattern, path, wildcards))
			continue;
		for (const char *at = sensor->name; *at; at++) {
			struct span part =
				*at == '$' ? wildcards[*++at - '1'] : (struct span){ at, 1 };

			buffer_add(name, part.data, part.size);
		}
		return sensor;
	}
	return NULL;
}
