#include "format/gpu/sensors.h"

#define MAX_WILDCARDS 3
#define HWMON "hwmon/hwmon*/"
#define COOLING "/sys/class/thermal/cooling_device*/"

/* A figure that has to be fetched from the device, and a limit that has to be. */
#define FETCHED (SENSOR_WAKES | SENSOR_NEVER_0)
#define FETCHED_LIMIT (FETCHED | SENSOR_SELDOM)
/* A limit that the driver keeps in memory. */
#define KEPT_LIMIT (SENSOR_NEVER_0 | SENSOR_SELDOM)
#define DETAIL(pattern) NULL, pattern, "", .traits = SENSOR_SELDOM, .kind = SENSOR_DETAIL

/* amdgpu's pcie_bw is left out on purpose, because reading it blocks for a second. */
const struct gpu_sensor gpu_sensors[] = {
	{ NULL, "power/runtime_status", "runtime_status", NULL, 1, 0, SENSOR_WORD, ROLE_STATUS },
	{ DETAIL("power/control") },
	{ DETAIL("power/autosuspend_delay_ms") },
	{ NULL, "profiling", "profiling", NULL, 1, .role = ROLE_PROFILING },

	/* devfreq/devfreq.c and thermal/devfreq_cooling.c */
	{ NULL, "devfreq/*/cur_freq", "frequency", "Hz", 1, SENSOR_NEVER_0, .role = ROLE_CLOCK },
	{ NULL, "devfreq/*/available_frequencies", "max_frequency", "Hz", 1, KEPT_LIMIT,
	  SENSOR_HIGHEST },
	{ NULL, "devfreq/*/max_freq", "frequency_cap", "Hz", 1, SENSOR_NEVER_0 | SENSOR_SLOW },
	{ NULL, "devfreq/*/min_freq", "frequency_floor", "Hz", 1, KEPT_LIMIT },
	{ DETAIL(COOLING "type") },
	{ NULL, COOLING "cur_state", "cooling_state", NULL, 1, SENSOR_SLOW, .role = ROLE_COOLING },

	/* Documentation/hwmon/sysfs-interface.rst. We must assume that any driver's reads wake it.
	 */
	{ DETAIL(HWMON "*_label") },
	{ NULL, HWMON "freq1_input", "frequency", "Hz", 1, FETCHED, .role = ROLE_CLOCK },
	{ NULL, HWMON "freq2_input", "memory_frequency", "Hz", 1, FETCHED },
	{ NULL, HWMON "temp*_input", "temperature$2", "C", 1e-3, FETCHED },
	{ NULL, HWMON "temp2_crit", "temperature2_crit", "C", 1e-3, FETCHED_LIMIT,
	  .role = ROLE_HOTSPOT_LIMIT },
	{ NULL, HWMON "temp*_crit", "temperature$2_crit", "C", 1e-3, FETCHED_LIMIT },
	{ NULL, HWMON "power*_average", "power$2_average", "W", 1e-6, FETCHED },
	{ NULL, HWMON "power*_input", "power$2", "W", 1e-6, FETCHED },
	{ NULL, HWMON "energy*_input", "power$2", "W", 1e-6, FETCHED, SENSOR_RATE },
	{ NULL, HWMON "power*_cap", "power$2_cap", "W", 1e-6, FETCHED_LIMIT },
	{ NULL, HWMON "power*_max", "power$2_cap", "W", 1e-6, FETCHED_LIMIT },
	{ NULL, HWMON "power*_crit", "power$2_crit", "W", 1e-6, FETCHED_LIMIT },
	{ NULL, HWMON "fan*_input", "fan$2", "rpm", 1, SENSOR_WAKES | SENSOR_SLOW },
	{ NULL, HWMON "fan*_max", "fan$2_max", "rpm", 1, FETCHED_LIMIT },
	{ NULL, HWMON "in*_input", "voltage$2", "V", 1e-3, FETCHED | SENSOR_SLOW },

	/* drm/amd/pm/amdgpu_pm.c and drm/amd/amdgpu/amdgpu_vram_mgr.c */
	{ "amdgpu", "gpu_busy_percent", "gpu_busy_percent", "%", 1, SENSOR_WAKES,
	  .role = ROLE_LOAD },
	{ "amdgpu", "mem_busy_percent", "mem_busy_percent", "%", 1, SENSOR_WAKES },
	{ "amdgpu", "vcn_busy_percent", "vcn_busy_percent", "%", 1, SENSOR_WAKES },
	{ "amdgpu", "pp_dpm_sclk", "max_frequency", "Hz", 1e6, FETCHED_LIMIT, SENSOR_HIGHEST },
	{ "amdgpu", "gpu_metrics", "", NULL, 1, SENSOR_WAKES | SENSOR_SLOW, SENSOR_METRICS },
	{ "amdgpu", "mem_info_vram_used", "vram_used", "bytes", 1 },
	{ "amdgpu", "mem_info_vram_total", "vram_total", "bytes", 1, KEPT_LIMIT },
	{ "amdgpu", "mem_info_gtt_used", "gtt_used", "bytes", 1 },
	{ "amdgpu", "mem_info_gtt_total", "gtt_total", "bytes", 1, KEPT_LIMIT },

	/*
	 * drm/i915/gt/intel_gt_sysfs_pm.c. A GT is a group of engines with a clock of its own.
	 * gt_act_freq_mhz gives the highest of all GTs, so it serves only where gt0 has no folder.
	 */
	{ "i915", "drm/card*/gt/gt0/rps_act_freq_mhz", "frequency", "Hz", 1e6, SENSOR_NEVER_0,
	  .role = ROLE_CLOCK },
	{ "i915", "drm/card*/gt_act_freq_mhz", "frequency", "Hz", 1e6, SENSOR_NEVER_0,
	  .role = ROLE_CLOCK },
	{ "i915", "drm/card*/gt_RP0_freq_mhz", "max_frequency", "Hz", 1e6, KEPT_LIMIT },
	{ "i915", "drm/card*/gt_max_freq_mhz", "frequency_cap", "Hz", 1e6, KEPT_LIMIT },
	{ "i915", "drm/card*/gt/gt1/rps_act_freq_mhz", "gt1_frequency", "Hz", 1e6, SENSOR_NEVER_0,
	  .role = ROLE_MEDIA_CLOCK },
	{ "i915", "drm/card*/gt/gt1/rps_RP0_freq_mhz", "gt1_max_frequency", "Hz", 1e6, KEPT_LIMIT },
	{ "i915", "drm/card*/gt/gt*/throttle_reason_*", "", NULL, 1, SENSOR_WAKES | SENSOR_SLOW,
	  SENSOR_FLAG },

	/*
	 * drm/xe/xe_gt_freq.c and drm/xe/xe_gt_throttle.c. GTs are numbered across tiles, so gt1 is
	 * the media GT only if it lies in tile0.
	 */
	{ "xe", "tile0/gt0/freq0/act_freq", "frequency", "Hz", 1e6, FETCHED, .role = ROLE_CLOCK },
	{ "xe", "tile0/gt0/freq0/rp0_freq", "max_frequency", "Hz", 1e6, FETCHED_LIMIT },
	{ "xe", "tile0/gt0/freq0/max_freq", "frequency_cap", "Hz", 1e6, FETCHED_LIMIT },
	{ "xe", "tile0/gt1/freq0/act_freq", "gt1_frequency", "Hz", 1e6, FETCHED,
	  .role = ROLE_MEDIA_CLOCK },
	{ "xe", "tile1/gt1/freq0/act_freq", "gt1_frequency", "Hz", 1e6, FETCHED },
	{ "xe", "tile*/gt1/freq0/rp0_freq", "gt1_max_frequency", "Hz", 1e6, FETCHED_LIMIT },
	{ "xe", "tile*/gt*/freq0/throttle/reason_*", "", NULL, 1, SENSOR_WAKES | SENSOR_SLOW,
	  SENSOR_FLAG },

	/*
	 * accel/ivpu/ivpu_sysfs.c. Reading the busy time holds up job submission. Reading the clock
	 * wakes nothing, but frequent reads could delay a suspend.
	 */
	{ "intel_vpu", "npu_busy_time_us", "npu_busy_percent", "%", 1e-4, SENSOR_SLOW, SENSOR_RATE,
	  ROLE_LOAD },
	{ "intel_vpu", "npu_current_frequency_mhz", "frequency", "Hz", 1e6,
	  SENSOR_NEVER_0 | SENSOR_SLOW, .role = ROLE_CLOCK },
	{ "intel_vpu", "freq/current_freq", "frequency", "Hz", 1e6, SENSOR_NEVER_0 | SENSOR_SLOW,
	  .role = ROLE_CLOCK },
	{ "intel_vpu", "npu_max_frequency_mhz", "max_frequency", "Hz", 1e6, KEPT_LIMIT },
	{ "intel_vpu", "npu_memory_utilization", "memory_used", "bytes", 1, SENSOR_SLOW },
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

static bool parse_clock(struct span word, int64_t *clock)
{
	if (!span_eat_suffix(&word, "Mhz"))
		span_eat_suffix(&word, "MHz");
	return span_to_i64(word, clock) == 0 && *clock >= 0;
}

bool gpu_clock_list_highest(struct span text, int64_t *clock)
{
	struct span word;
	int64_t each;

	*clock = -1;
	while (span_next_word(&text, &word))
		if (parse_clock(word, &each) && each > *clock)
			*clock = each;
	return *clock >= 0;
}

bool gpu_clock_list_current(struct span text, int64_t *clock)
{
	struct span word, before = span_of("");

	for (; span_next_word(&text, &word); before = word)
		if (span_is(word, "*"))
			return parse_clock(before, clock);
	return false;
}

struct span gpu_cooled_device(struct span type)
{
	return span_eat(&type, "devfreq-") ? span_trim(type) : span_of("");
}

enum engine_clock gpu_engine_clock(struct span driver, struct span engine)
{
	/* The first row that fits is used. A row without an engine fits all the driver's others. */
	static const struct {
		const char *driver, *engine;
		enum engine_clock clock;
	} rows[] = {
		{ "amdgpu", "gfx", ENGINE_CLOCK_MAIN },
		{ "amdgpu", "compute", ENGINE_CLOCK_MAIN },
		{ "amdgpu", NULL, ENGINE_CLOCK_UNREAD },
		{ "i915", "video", ENGINE_CLOCK_MEDIA },
		{ "i915", "video-enhance", ENGINE_CLOCK_MEDIA },
		{ "nvidia", "sm", ENGINE_CLOCK_MAIN },
		{ "nvidia", NULL, ENGINE_CLOCK_UNREAD },
		{ "xe", "vcs", ENGINE_CLOCK_MEDIA },
		{ "xe", "vecs", ENGINE_CLOCK_MEDIA },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (span_is(driver, rows[i].driver) &&
		    (!rows[i].engine || span_is(engine, rows[i].engine)))
			return rows[i].clock;
	return ENGINE_CLOCK_MAIN;
}
