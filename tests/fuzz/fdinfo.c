/*
 * Gives any bytes to the parsers of fdinfo, processes, nodes, sensors and -f files. It also splits
 * them at each '|', and gives the parts to one fdinfo cache in turn.
 */
#include "analyze/replay/sensors.h"
#include "analyze/sources/files/decode.h"
#include "analyze/sources/gpu/model/fdinfo_cache.h"
#include "format/gpu/node.h"
#include "format/gpu/process.h"
#include "format/gpu/sensors.h"

#include <stdlib.h>

#define MAX_FIELDS 64

/* Updates @kept through the cache, and aborts unless it then equals a full parse of @text. */
static void patch(struct fdinfo_cache *cache, struct fdinfo_field *kept, struct span text)
{
	struct fdinfo_field field;

	if (!fdinfo_cache_patch(cache, text)) {
		fdinfo_cache_load(cache, text);
		for (size_t i = 0; i < MIN(cache->changes.count, MAX_FIELDS); i++)
			cache->changes.items[i].line->target = &kept[i];
	}
	for (size_t i = 0; i < cache->changes.count; i++)
		if (cache->changes.items[i].line->target)
			*(struct fdinfo_field *)cache->changes.items[i].line->target =
				cache->changes.items[i].field;
	for (size_t i = 0; i < MAX_FIELDS && fdinfo_next(&text, &field); i++)
		if (kept[i].kind != field.kind || kept[i].valid != field.valid ||
		    kept[i].value != field.value || !span_equal(kept[i].text, field.text))
			abort();
}

static void follow_links(struct span text)
{
	struct record folder = { RECORD_LINK, "/sys/dev/char/226:0" };
	struct record device = { RECORD_LINK, "/sys/dev/char/226:0/device", text };
	struct snapshot snapshot = { 0 };
	struct buffer path = { 0 };

	span_cut(&device.data, '|', &folder.data);
	snapshot_apply(&snapshot, &folder, NULL);
	snapshot_apply(&snapshot, &device, NULL);
	gpu_node_device(&snapshot, (struct gpu_node){ 226, 0 }, &path);
	buffer_free(&path);
	snapshot_free(&snapshot);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span text = { (const char *)data, size }, part;
	struct fdinfo_field kept[MAX_FIELDS] = { 0 };
	struct fdinfo_summary summary;
	struct buffer name = { 0 };
	struct fdinfo_cache cache = { 0 };
	struct process_stat stat;
	struct gpu_node node;
	int pid;

	fdinfo_summarize(text, &summary);
	process_parse_stat(text, &stat);
	process_stat_without_addresses(text, &name);
	buffer_clear(&name);
	process_parse_path(text, &pid, &part);
	gpu_node_parse(text, &node);
	gpu_sensor_find(text, &name);
	sensor_parse(text);
	file_decode("/gpu_metrics", text);
	file_decode("/pp_dpm_sclk", text);
	file_decode("/rknpu/load", text);
	follow_links(text);
	while (span_next(&text, '|', &part))
		patch(&cache, kept, part);
	fdinfo_cache_free(&cache);
	buffer_free(&name);
	return 0;
}
