/* The parsers and tables in format/gpu/, and the cache that parses only the lines that changed. */
#include "analyze/sources/gpu/model/fdinfo_cache.h"
#include "format/gpu/cgroup.h"
#include "format/gpu/driver_quirks.h"
#include "format/gpu/node.h"
#include "format/gpu/process.h"
#include "format/gpu/sensors.h"
#include "tests/unit/unit.h"

#include <errno.h>

#define assert_span(span, text) assert_true(span_is(span, text))
#define INVALID (-1)

static void fdinfo_lines_are_classified_and_parsed(void **state UNUSED)
{
	static const struct {
		const char *line;
		enum fdinfo_kind kind;
		const char *name;
		int64_t value;
	} cases[] = {
		{ "drm-engine-video-enhance:\t5000000000 ns", FDINFO_BUSY_NS, "video-enhance",
		  5000000000 },
		{ "drm-engine-bin: \t7 ns", FDINFO_BUSY_NS, "bin", 7 },
		{ "drm-engine-capacity-video:2", FDINFO_CAPACITY, "video", 2 },
		{ "drm-total-cycles-rcs:\t76", FDINFO_TOTAL_CYCLES, "rcs", 76 },
		{ "drm-cycles-rcs:\t28", FDINFO_CYCLES, "rcs", 28 },
		{ "drm-maxfreq-gpu:\t800 MHz", FDINFO_MAXFREQ, "gpu", 800000000 },
		{ "drm-curfreq-gpu:\t5 KHz", FDINFO_CURFREQ, "gpu", 5000 },
		{ "drm-total-vram:\t4097", FDINFO_TOTAL, "vram", 4097 },
		{ "drm-resident-stolen-system0:\t3 MiB", FDINFO_RESIDENT, "stolen-system0",
		  3 << 20 },
		{ "drm-memory-gtt: \t25258000 KiB", FDINFO_OLD_RESIDENT, "gtt", 25864192000 },
		{ "vram mem:\t2 kB", FDINFO_OLD_RESIDENT, "vram", 2048 },
		{ "drm-internal-memory:\t1 KiB", FDINFO_OTHER, "drm-internal-memory", 1024 },
		{ "v3d-jobs-bin:\t98 jobs", FDINFO_OTHER, "v3d-jobs-bin", 98 },
		{ "drm-engine-:\t1 ns", FDINFO_OTHER, "drm-engine-", 1 },
		{ "drm-pdev:\t0000:03:00.0", FDINFO_PDEV, "drm-pdev", INVALID },
		{ "gfx0:\t5.5%", FDINFO_OTHER, "gfx0", INVALID },
		{ "drm-engine-gfx:\t-5 ns", FDINFO_BUSY_NS, "gfx", INVALID },
		{ "drm-engine-gfx:\t5 KiB", FDINFO_BUSY_NS, "gfx", INVALID },
		{ "drm-engine-gfx:\t9223372036854775808 ns", FDINFO_BUSY_NS, "gfx", INVALID },
		{ "drm-engine-gfx:\t9223372036854775807 ns", FDINFO_BUSY_NS, "gfx", INT64_MAX },
		{ "drm-engine-gfx:\t18446744073709551621 ns", FDINFO_BUSY_NS, "gfx", INVALID },
		{ "drm-active-vram:\t9007199254740992 KiB", FDINFO_ACTIVE, "vram", INVALID },
		{ "drm-shared-vram:\t1 pages", FDINFO_SHARED, "vram", INVALID },
	};
	struct fdinfo_field field;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_true(fdinfo_parse_line(span_of(cases[i].line), &field));
		assert_int_equal(field.kind, cases[i].kind);
		assert_span(field.name, cases[i].name);
		assert_int_equal(field.valid ? field.value : INVALID, cases[i].value);
	}
	assert_false(fdinfo_parse_line(span_of("no colon"), &field));
	assert_false(fdinfo_parse_line(span_of(" : 5"), &field));
}

static void fdinfo_texts_are_summarized(void **state UNUSED)
{
	struct fdinfo_summary summary;

	fdinfo_summarize(
		span_of("drm-driver:\tamdgpu\ndrm-client-id:\t4\ndrm-client-id:\t9\n"
			"drm-engine-a:\t5 ns\r\ndrm-cycles-a:\t6\ndrm-total-cycles-a:\t99"),
		&summary);
	assert_span(summary.driver, "amdgpu");
	assert_int_equal(summary.id, 4);
	assert_int_equal(summary.work, 11);
	assert_false(summary.foreign || summary.has_memory);

	fdinfo_summarize(span_of("pos:\t0\nino:\t5\nlock:\t1: FLOCK\n"), &summary);
	assert_false(summary.foreign || summary.has_drm_keys);
	fdinfo_summarize(span_of("pos:\t0\nexp_name:\tdrm\n"), &summary);
	assert_true(summary.foreign);
	fdinfo_summarize(span_of("pdev:\t0000:08:00.0\npasid:\t1\n"), &summary);
	assert_true(summary.old_amdgpu && !summary.foreign);
}

static void process_files_are_parsed(void **state UNUSED)
{
	struct span text =
		span_of("12 (a) S 9 (b)) R 7 1 1 0 -1 68 0 0 0 0 0 0 0 0 20 0 3 0 250 0\n");
	struct process_stat stat;
	struct span path;

	assert_int_equal(process_parse_stat(text, &stat), 0);
	assert_span(stat.comm, "a) S 9 (b)");
	assert_int_equal(stat.parent, 7);
	assert_int_equal(stat.threads, 3);
	assert_int_equal(stat.start_ns, 2500 * NS_PER_MS);
	assert_true(stat.exiting && stat.forked_only && !stat.kernel_thread);
	for (text.size -= 6; text.size; text.size--)
		assert_int_equal(process_parse_stat(text, &stat), -EINVAL);

	assert_true(cgroup_find_path(span_of("10::/v1\n0::/a:b c\n"), &path));
	assert_span(path, "/a:b c");
	assert_false(cgroup_find_path(span_of("1:cpu:/\n"), &path));
}

static void add_link(struct snapshot *snapshot, const char *name, const char *target)
{
	struct record record = { RECORD_LINK, name, span_of(target) };

	assert_int_equal(snapshot_apply(snapshot, &record, NULL), 1);
}

static int resolve(void *snapshot)
{
	struct buffer path = { 0 };
	int r = gpu_node_device(snapshot, (struct gpu_node){ 226, 128 }, &path);

	if (r == 0)
		assert_string_equal(path.data, "/sys/devices/platform/ff9a0000.gpu");
	buffer_free(&path);
	return r;
}

static void sysfs_links_lead_to_the_device(void **state UNUSED)
{
	struct snapshot snapshot = { 0 };

	add_link(&snapshot, "/sys/dev/char/226:128",
		 "../../devices/platform/ff9a0000.gpu/drm/renderD128");
	assert_int_equal(resolve(&snapshot), -ENOENT);
	add_link(&snapshot, "/sys/dev/char/226:128/device", "../../../ff9a0000.gpu");
	fail_each_allocation(resolve, &snapshot);
	add_link(&snapshot, "/sys/dev/char/226:128/device",
		 "/../sys/devices/platform/ff9a0000.gpu/");
	assert_int_equal(resolve(&snapshot), 0);
	snapshot_free(&snapshot);
}

/* The analyzer finds a sensor by its path alone, so rows with the same pattern must agree. */
static void sensors_are_found_by_path(void **state UNUSED)
{
	struct buffer name = { 0 };

	for (const struct gpu_sensor *sensor = gpu_sensors; sensor->pattern; sensor++) {
		const struct gpu_sensor *found = gpu_sensor_find(span_of(sensor->pattern), &name);

		assert_non_null(found);
		assert_string_equal(found->name, sensor->name);
		assert_true(found->scale == sensor->scale && found->kind == sensor->kind);
	}
	buffer_clear(&name);
	assert_non_null(gpu_sensor_find(span_of("hwmon/hwmon12/temp3_input"), &name));
	assert_string_equal(name.data, "temperature3");
	assert_null(gpu_sensor_find(span_of("devfreq/a/b/cur_freq"), &name));
	buffer_free(&name);
}

static void quirks_are_found_by_the_whole_name(void **state UNUSED)
{
	static const char *const others[] = { "", "x", "xen", "v3d" };

	assert_true(driver_quirks_find(span_of("xe"))->read_wakes_device);
	assert_int_equal(driver_quirks_find(span_of("panthor"))->profiling_value, 3);
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		const struct driver_quirks *quirks = driver_quirks_find(span_of(others[i]));

		assert_null(quirks->driver);
		assert_false(quirks->read_wakes_device);
	}
}

#define MAX_LINES 8

static void random_text(uint64_t *seed, struct buffer *text)
{
	static const char *const odd_lines[] = {
		"drm-engine-a:\t1 KiB\n", "\n", "drm-total-m: 4\r\n", "x:1\r", "drm-cycles-a:", "7",
	};

	buffer_clear(text);
	for (int i = 0; i < MAX_LINES; i++) {
		uint64_t dice = next_random(seed);

		if (dice % 50 == 0)
			buffer_printf(text, "%s", odd_lines[dice / 50 % COUNT_OF(odd_lines)]);
		else
			buffer_printf(text, "drm-engine-e%d:\t%d ns\n", i,
				      dice % 3 ? 100 : (int)(dice >> 40) % 1100);
	}
}

static void a_patch_agrees_with_a_full_parse(void **state UNUSED)
{
	struct fdinfo_field kept[MAX_LINES] = { 0 }, field;
	struct fdinfo_cache cache = { 0 };
	struct buffer text = { 0 };
	size_t count = 0, patches = 0;
	uint64_t seed = 1;

	for (int round = 0; round < 50000; round++) {
		struct span rest;
		size_t index = 0;

		random_text(&seed, &text);
		rest = buffer_span(&text);
		if (fdinfo_cache_patch(&cache, rest)) {
			patches++;
		} else {
			fdinfo_cache_load(&cache, rest);
			for (count = 0; count < cache.changes.count; count++)
				cache.changes.items[count].line->target = &kept[count];
		}
		for (size_t i = 0; i < cache.changes.count; i++)
			*(struct fdinfo_field *)cache.changes.items[i].line->target =
				cache.changes.items[i].field;
		for (; fdinfo_next(&rest, &field); index++) {
			assert_int_equal(kept[index].kind, field.kind);
			assert_int_equal(kept[index].valid, field.valid);
			assert_int_equal(kept[index].value, field.value);
		}
		assert_int_equal(index, count);
	}
	assert_in_range(patches, 30000, 45000);
	fdinfo_cache_free(&cache);
	buffer_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fdinfo_lines_are_classified_and_parsed),
		cmocka_unit_test(fdinfo_texts_are_summarized),
		cmocka_unit_test(process_files_are_parsed),
		cmocka_unit_test(sysfs_links_lead_to_the_device),
		cmocka_unit_test(sensors_are_found_by_path),
		cmocka_unit_test(quirks_are_found_by_the_whole_name),
		cmocka_unit_test(a_patch_agrees_with_a_full_parse),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
