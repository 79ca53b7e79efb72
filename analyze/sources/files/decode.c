#include "analyze/sources/files/decode.h"

#include "format/base/macros.h"
#include "format/gpu/amdgpu_metrics.h"
#include "format/gpu/sensors.h"

#include <fnmatch.h>
#include <math.h>

static void add_figure(struct file_figures *figures, struct span name, const char *unit,
		       double value)
{
	struct file_figure figure = { .unit = unit, .value = value };

	if (!isnan(value) && figures->count < FILE_FIGURES_MOST &&
	    span_copy(name, figure.name, sizeof(figure.name)))
		figures->items[figures->count++] = figure;
}

static void decode_clock_list(struct span content, struct file_figures *figures)
{
	int64_t mhz;

	if (gpu_clock_list_current(content, &mhz) && mhz)
		add_figure(figures, span_of("frequency"), "Hz", (double)mhz * 1e6);
}

static void decode_amdgpu_metrics(struct span content, struct file_figures *figures)
{
	static const struct {
		const char *name, *unit;
		bool may_be_0;
	} columns[AMDGPU_FIGURES] = {
		[AMDGPU_BUSY_PERCENT] = { "busy", "%", true },
		[AMDGPU_WATTS] = { "power", "W" },
		[AMDGPU_HZ] = { "frequency", "Hz" },
		[AMDGPU_CELSIUS] = { "temperature", "C" },
		[AMDGPU_HOTSPOT_CELSIUS] = { "hotspot", "C" },
		[AMDGPU_LINK_GT_PER_S] = { "link_gt_per_s" },
		[AMDGPU_LINK_WIDTH] = { "link_width" },
	};
	struct amdgpu_metrics metrics;
	int reasons;

	if (!amdgpu_metrics_parse(content, &metrics))
		return;
	for (int i = 0; i < AMDGPU_FIGURES; i++)
		if (metrics.figures[i] != 0 || columns[i].may_be_0)
			add_figure(figures, span_of(columns[i].name), columns[i].unit,
				   metrics.figures[i]);
	reasons = amdgpu_metrics_reasons(&metrics, NULL, NAN);
	if (reasons != THROTTLE_UNKNOWN)
		add_figure(figures, span_of("throttled"), NULL, reasons != 0);
}

/* "NPU load:  Core0: 86%, Core1: 84%," or, on a chip with one core, "NPU load:  7%". */
static void decode_rknpu_load(struct span content, struct file_figures *figures)
{
	struct span item, core;
	int64_t percent;

	if (!span_eat(&content, "NPU load:"))
		return;
	while (span_next(&content, ',', &item)) {
		if (!span_cut(&item, ':', &core)) {
			item = core;
			core = span_of("busy");
		}
		item = span_trim(item);
		if (span_eat_suffix(&item, "%") && span_to_i64(item, &percent) == 0)
			add_figure(figures, span_trim(core), "%", (double)percent);
	}
}

struct file_figures file_decode(const char *path, struct span content)
{
	static const struct {
		const char *glob;
		void (*decode)(struct span content, struct file_figures *figures);
	} decoders[] = {
		{ "*/pp_dpm_*clk", decode_clock_list },
		{ "*/gpu_metrics", decode_amdgpu_metrics },
		{ "*/rknpu/load", decode_rknpu_load },
	};
	struct file_figures figures = { 0 };

	for (size_t i = 0; i < COUNT_OF(decoders); i++)
		if (!fnmatch(decoders[i].glob, path, 0))
			decoders[i].decode(content, &figures);
	return figures;
}
