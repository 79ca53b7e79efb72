/* Tests format/perf/. `perf stat -vv` printed the encodings, for PMUs with these format files. */
#include "tests/unit/unit.h"

#include "format/perf/generic.h"
#include "format/perf/resolve.h"
#include "format/perf/topology.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

/* A PMU's name, then lines of "FILE CONTENT". */
static const char *const pmus[][2] = {
	{ "skx", "format/event config:0-7\nformat/umask config:8-15\nformat/edge config:18\n"
		 "format/thresh config:24-35\nformat/ch_mask config:36-43\n"
		 "format/fc_mask config:44-46\nevents/bw_out_port0 event=0xff,umask=0x24\n"
		 "events/bw_out_port0.scale 3.814697266e-6\nevents/bw_out_port0.unit MiB" },
	{ "icx", "format/event config:0-7\nformat/umask config:8-15\nformat/edge config:18\n"
		 "format/thresh config:24-35\nformat/ch_mask config:36-47\n"
		 "format/fc_mask config:48-50\nevents/bw_in_port4 event=0xff,umask=0x24" },
	{ "hisi",
	  "format/event config:0-16\nformat/thr_len config1:0-3\nformat/thr_mode config1:4\n"
	  "format/trig_len config1:5-8\nformat/trig_mode config1:9\n"
	  "format/len_mode config1:10-11\nformat/port config2:0-15\n"
	  "format/bdf config2:16-31\nevents/rx_mwr_flux config=0x104\n"
	  "events/rx_mwr_time config=0x10104\nevents/tx_cpl_flux config=0x1005\n"
	  "events/rx_mrd_flux config=0x804" },
	{ "cpu", "format/event config:0-19\nformat/pmcxsel config:0-7\nformat/pmc config:16-19\n"
		 "events/cpu-cycles event=0x600f4\nevents/instructions event=0x500fa" },
	{ "p2019", "format/event config:0-19\nformat/pmcxsel config:0-7\nformat/mark config:8\n"
		   "format/combine config:10-11\nformat/unit config:12-15\n"
		   "format/pmc config:16-19" },
	{ "amd_df", "format/event config:0-7,32-37\nformat/umask config:8-15,24-27" },
	{ "dwc", "format/eventid config:0-15\nformat/type config:16-19\nformat/lane config:20-27\n"
		 "format/wide config3:0-63\nformat/broken config:9-3\n"
		 "events/E eventid=0x703,type=0x1,lane=?" },
};

static void put(struct snapshot *snapshot, const char *folder, const char *files)
{
	struct span rest = span_of(files), line, name;
	char path[256];

	while (span_next_line(&rest, &line)) {
		span_cut(&line, ' ', &name);
		snprintf(path, sizeof(path), "%s/%.*s", folder, SPAN_ARGS(name));
		assert_true(snapshot_apply(snapshot, &(struct record){ RECORD_FILE, path, line },
					   NULL) >= 0);
	}
}

static int describe_pmus(void **state)
{
	static struct snapshot snapshot;
	char folder[128];

	for (size_t i = 0; i < COUNT_OF(pmus); i++) {
		snprintf(folder, sizeof(folder), PMU_DIR "/%s", pmus[i][0]);
		put(&snapshot, folder, pmus[i][1]);
		put(&snapshot, folder, "type 4");
	}
	*state = &snapshot;
	return 0;
}

static int forget_pmus(void **state)
{
	snapshot_free(*state);
	return 0;
}

static const struct {
	const char *pmu, *terms;
	uint64_t config[PMU_WORDS];
} vectors[] = {
	{ "skx", "event=0x83,umask=0x04,ch_mask=0xf,fc_mask=0x07", { 0x70f000000483 } },
	{ "icx", "event=0x83,umask=0x04,ch_mask=0xf,fc_mask=0x07", { 0x700f000000483 } },
	{ "skx", "event=0x83,umask=0x01,ch_mask=0x1,fc_mask=0x07", { 0x701000000183 } },
	{ "icx", "event=0x83,umask=0x01,ch_mask=0x1,fc_mask=0x07", { 0x7001000000183 } },
	{ "skx", "event=0xc0,umask=0x04,ch_mask=0x4,fc_mask=0x07", { 0x7040000004c0 } },
	{ "icx", "event=0xc0,umask=0x04,ch_mask=0x4,fc_mask=0x07", { 0x70040000004c0 } },
	{ "skx", "event=0xc0,umask=0x01,ch_mask=0xff,fc_mask=0x07", { 0x7ff0000001c0 } },
	{ "icx", "event=0xc0,umask=0x01,ch_mask=0xff,fc_mask=0x07", { 0x70ff0000001c0 } },
	{ "icx", "ch_mask=0x100", { 0x100000000000 } },
	{ "skx", "event=0x83,edge,thresh=1", { 0x1040083 } },
	{ "icx", "event=0x83,edge,thresh=1", { 0x1040083 } },
	{ "skx", "bw_out_port0", { 0x24ff } },
	{ "icx", "bw_in_port4", { 0x24ff } },
	{ "hisi", "rx_mwr_flux,port=0x1", { 0x104, 0, 0x1 } },
	{ "hisi", "rx_mwr_time,port=0x100", { 0x10104, 0, 0x100 } },
	{ "hisi", "tx_cpl_flux,bdf=0x3900,len_mode=1", { 0x1005, 0x400, 0x39000000 } },
	{ "hisi",
	  "rx_mrd_flux,port=0xffff,thr_len=4,thr_mode=1,trig_len=4,trig_mode=1,len_mode=3",
	  { 0x804, 0xe94, 0xffff } },
	{ "hisi", "rx_mwr_flux,event=0x1", { 0x105 } },
	{ "cpu", "pmc=1,pmcxsel=0xf0", { 0x100f0 } },
	{ "cpu", "event=0x600f4,pmc=1", { 0x700f4 } },
	{ "cpu", "event=010", { 0xa } },
	{ "p2019", "pmc=1,unit=2,combine=1,mark,pmcxsel=0x1e", { 0x1251e } },
	{ "amd_df", "event=0x81f,umask=0x7fe", { 0x80700fe1f } },
	{ "dwc", "E,lane=4", { 0x410703 } },
	/* These follow from the bit layouts, and do not come from perf. */
	{ "dwc", " lane = 4 , e , name='a,b' ", { 0x410703 } },
	{ "dwc", "wide=0xffffffffffffffff,config1=5", { 0, 5, 0, UINT64_MAX } },
	{ "hisi", "event=rx_mwr_flux", { 0x104 } },
};

static void test_encodes_as_perf_and_back(void **state)
{
	for (size_t i = 0; i < COUNT_OF(vectors); i++) {
		struct buffer terms = { 0 };
		struct pmu_attr attr, again;
		struct error error;

		if (terms_encode(*state, vectors[i].pmu, span_of(vectors[i].terms), &attr, &error))
			fail_msg("%s: %s", vectors[i].terms, error.text);
		assert_memory_equal(attr.config, vectors[i].config, sizeof(attr.config));
		terms_decode(&terms, *state, vectors[i].pmu, &attr);
		assert_int_equal(
			terms_encode(*state, vectors[i].pmu, buffer_span(&terms), &again, &error),
			0);
		assert_memory_equal(again.config, attr.config, sizeof(attr.config));
		buffer_free(&terms);
	}
}

static void test_bad_terms_name_the_field(void **state)
{
	static const char *const cases[][3] = {
		{ "skx", "ch_mask=0x100", "'ch_mask' takes a number from 0 to 255" },
		{ "hisi", "rx_mwr_flux,len_mode=4", "'len_mode' takes a number from 0 to 3" },
		{ "cpu", "event=0x100000", "from 0 to 1048575" },
		{ "cpu", "event=99999999999999999999999", "from 0 to 1048575" },
		{ "cpu", "pmc=-1", "'pmc' takes a number from 0 to 15" },
		{ "cpu", "pmc", "'pmc' takes a number" },
		{ "cpu", "unit=1", "no field 'unit'; it takes event, pmc, pmcxsel" },
		{ "cpu", "pmc=1,,pmc=2", "no name" },
		{ "cpu", "cpu-cycles,instructions", "two events" },
		{ "skx", "bw_out_port0.scale", "no event or field" },
		{ "dwc", "E", "needs a value for 'lane'" },
		{ "dwc", "broken=1", "format/broken" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct pmu_attr attr = { 77 };
		struct error error;

		assert_true(terms_encode(*state, cases[i][0], span_of(cases[i][1]), &attr, &error));
		if (!strstr(error.text, cases[i][2]))
			fail_msg("%s: %s", cases[i][1], error.text);
		assert_int_equal(attr.type, 77);
	}
}

static void test_decodes(void **state)
{
	static const struct {
		const char *pmu;
		uint64_t config;
		const char *terms;
	} cases[] = {
		{ "cpu", 0x100f0, "pmc=0x1,pmcxsel=0xf0" },
		{ "cpu", 0x1251e, "event=0x1251e,pmc=0x1,pmcxsel=0x1e" },
		{ "p2019", 0x1251e, "combine=0x1,mark=0x1,pmc=0x1,pmcxsel=0x1e,unit=0x2" },
		{ "amd_df", 0x80700fe1f, "event=0x81f,umask=0x7fe" },
		{ "skx", 0x10083, "event=0x83,config=0x10000" },
		{ "skx", 0, "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buffer terms = { 0 };

		terms_decode(&terms, *state, cases[i].pmu,
			     &(struct pmu_attr){ 4, { cases[i].config } });
		assert_string_equal(buffer_text(&terms), cases[i].terms);
		buffer_free(&terms);
	}
}

/*
 * The expected text is the start of an error, or else the events with a sign before each: '{' if it
 * starts a group, '+' if it joins one, and ' ' if it stands alone.
 */
static void test_splits_lists(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "a,p/x=1,y/,b", " a p/x=1,y/ b" },
		{ " { a , p/x,y/ } ,{b},c\r\n", "{a+p/x,y/{b c" },
		{ "\357\273\277a,\r\nb", " a b" },
		{ "p/name='a/b,c'/", " p/name='a/b,c'/" },
		{ "", "an event's name is missing" },
		{ "a,", "an event's name is missing" },
		{ "{}", "an event's name is missing" },
		{ "{a,{b}}", "groups cannot be nested" },
		{ "{a,b", "the closing '}' is missing" },
		{ "a}", "a '}' has no '{'" },
		{ "p/x", "the closing '/' of p/ is missing" },
		{ "p/x/ q/y/", "expected a comma before 'q/y/'" },
		{ "a:u", "the modifier ':u'" },
		{ "p/x/k", "the modifier 'k'" },
		{ "{a,b}:S", "the modifier ':S'" },
		{ "sched:sched_switch", "tracepoints" },
		{ "a\nb", "an event holds a line break" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct event_reader reader = { span_of(cases[i][0]) };
		struct buffer seen = { 0 };
		struct event_text event;
		struct error error;
		int r;

		while ((r = syntax_next(&reader, &event, &error)) > 0)
			buffer_printf(&seen, "%c%.*s", " {+"[event.grouped + event.joins],
				      SPAN_ARGS(event.whole));
		if (r < 0)
			error.text[strlen(cases[i][1])] = 0;
		assert_string_equal(r < 0 ? error.text : buffer_text(&seen), cases[i][1]);
		buffer_free(&seen);
	}
}

static void test_matches_pmus(void **state UNUSED)
{
	static const struct {
		const char *head, *pmu;
		bool matches;
	} cases[] = {
		{ "uncore_iio", "uncore_iio_11", true },
		{ "iio", "uncore_iio_0", true },
		{ "iio_[01]", "uncore_iio_1", true },
		{ "hisi_pcie*", "hisi_pcie2_core1", true },
		{ "smmuv3_pmcg", "smmuv3_pmcg_2b420", true },
		{ "iio", "uncore_iio_free_running_0", false },
		{ "iio_1", "uncore_iio_11", false },
		{ "cpu", "cpu_atom", false },
		{ "cpum", "cpum_cf", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(syntax_matches_pmu(span_of(cases[i].head), cases[i].pmu),
				 cases[i].matches);
}

static void test_generic_names(void **state)
{
	static const struct {
		const char *typed, *name;
		struct pmu_attr attr;
	} cases[] = {
		{ "CPU-Cycles", "cycles", { 0, { 0 } } },
		{ "branches", "branches", { 0, { 4 } } },
		{ "branch-misses", "branch-misses", { 0, { 5 } } },
		{ "cs", "context-switches", { 1, { 3 } } },
		{ "branch-load-misses", "branch-load-misses", { 3, { 0x10005 } } },
		{ "l1d-miss-write", "L1-dcache-store-misses", { 3, { 0x10100 } } },
		{ "LLC-speculative-read", "LLC-prefetches", { 3, { 0x202 } } },
		{ "r600f4", "cycles", { 4, { 0x600f4 } } },
		{ "r100fe", "instructions", { 4, { 0x100fe } } },
		{ "r1e", "", { 4, { 0x1e } } },
	};
	struct pmu_attr attr, again;
	size_t named = 0;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_true(generic_parse(span_of(cases[i].typed), &attr));
		assert_int_equal(attr.type, cases[i].attr.type);
		assert_int_equal(attr.config[0], cases[i].attr.config[0]);
		assert_string_equal(generic_name(*state, "cpu", &attr).text, cases[i].name);
	}
	for (; generic_at(named, &attr); named++) {
		assert_true(generic_parse(span_of(generic_name(*state, "", &attr).text), &again));
		assert_true(attr.type == again.type && attr.config[0] == again.config[0]);
	}
	assert_int_equal(named, 12 + 10 + 7 * 3 * 2);
	assert_false(generic_parse(span_of("cycles-t"), &attr));
	assert_false(generic_parse(span_of("LLC-"), &attr));
	assert_false(generic_parse(span_of("r"), &attr));
}

static int delta_of(const uint64_t *before, const uint64_t *after, struct group_delta *delta)
{
	struct buffer a = { 0 }, b = { 0 };
	int r;

	for (size_t i = 0; i < GROUP_WORD_VALUES + before[0]; i++)
		words_add(&a, before[i]);
	for (size_t i = 0; i < GROUP_WORD_VALUES + after[0]; i++)
		words_add(&b, after[i]);
	r = group_delta(buffer_span(&a), buffer_span(&b), 0, delta);
	buffer_free(&a);
	buffer_free(&b);
	return r;
}

#define READING(...) ((const uint64_t[]){ __VA_ARGS__ })

static void test_scales_differences(void **state UNUSED)
{
	const uint64_t first[] = { 1, 1000000000, 1000000000, 1000 };
	struct group_delta delta;

	assert_int_equal(delta_of(first, READING(1, 2000000000, 1250000000, 1500), &delta), 0);
	assert_true(delta.amount == 2000 && delta.per_s == 2000 && delta.coverage == 0.25);
	/* The product of value and time needs 92 bits here. */
	assert_int_equal(delta_of(READING(1, 0, 0, 0),
				  READING(1, 1ull << 40, 1ull << 39, 1ull << 52), &delta),
			 0);
	assert_true(delta.amount == 0x1p53);
	assert_int_equal(delta_of(first, READING(1, 2000000000, 1000000000, 1000), &delta),
			 -EAGAIN);
	assert_true(isnan(delta.amount) && delta.coverage == 0);
	assert_int_equal(delta_of(first, first, &delta), -ENODEV);
	assert_int_equal(delta_of(READING(2, 1, 1, 1, 1), first, &delta), -ENODEV);
	assert_int_equal(delta_of(first, READING(1, 2000000000, 2000000000, 9), &delta), -ESTALE);
	assert_int_equal(delta_of(first, READING(1, 5, 5, 5000), &delta), -ESTALE);
}

static void test_cpu_lists(void **state UNUSED)
{
	static const char *const good[] = { "", "0", "0,28", "0-1,63-64,100-300,8191" };
	static const char *const bad[] = { "a", "3-1", "0,,1", "-1", "8192", "0-" };
	struct cpus cpus;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		struct buffer text = { 0 };

		assert_int_equal(cpus_parse(span_of(good[i]), &cpus), 0);
		cpus_print(&text, &cpus);
		assert_string_equal(buffer_text(&text), good[i]);
		buffer_free(&text);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_true(cpus_parse(span_of(bad[i]), &cpus) < 0);
}

static int load_topology(void *snapshot)
{
	struct topology topology = { 0 };
	int r = topology_load(&topology, snapshot);

	topology_free(&topology);
	return r;
}

static void assert_die(const struct snapshot *snapshot, int cpu, int socket, int number, bool named)
{
	struct topology topology = { 0 };
	const struct die *die;

	assert_int_equal(topology_load(&topology, snapshot), 0);
	die = topology_cpu(&topology, cpu);
	assert_true(die && die->socket == socket && die->number == number && die->named == named);
	assert_null(topology_cpu(&topology, 9));
	topology_free(&topology);
}

/* Sparse package ids, alternating CPUs, two nodes on a die, and die 0 in the higher package. */
static void test_numbers_dies(void **state UNUSED)
{
	struct snapshot snapshot = { 0 };

	put(&snapshot, CPUS_DIR,
	    "cpu0/topology/physical_package_id 7\ncpu1/topology/physical_package_id 2\n"
	    "cpu2/topology/physical_package_id 7\ncpu3/topology/physical_package_id 2");
	assert_die(&snapshot, 0, 7, 1, false);
	assert_die(&snapshot, 3, 2, 0, false);

	put(&snapshot, NODES_DIR, "node0/cpulist 0\nnode1/cpulist 2\nnode2/cpulist 1,3");
	put(&snapshot, "/sys/devices",
	    "pci0000:00/0000:00:04.0/numa_node 0\npci0000:17/0000:17:04.0/numa_node 1");
	/* uncore_iio_0 has no bus. Die 2 does not exist, but its file repeats die 0's bus. */
	put(&snapshot, PMU_DIR,
	    "uncore_iio_0/die1 0000:00\nuncore_iio_1/die0 0000:17\nuncore_iio_1/die2 0000:17");
	assert_die(&snapshot, 0, 7, 0, true);
	assert_die(&snapshot, 3, 2, 1, false);
	fail_each_allocation(load_topology, &snapshot);
	snapshot_free(&snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_encodes_as_perf_and_back),
		cmocka_unit_test(test_bad_terms_name_the_field),
		cmocka_unit_test(test_decodes),
		cmocka_unit_test(test_splits_lists),
		cmocka_unit_test(test_matches_pmus),
		cmocka_unit_test(test_generic_names),
		cmocka_unit_test(test_scales_differences),
		cmocka_unit_test(test_cpu_lists),
		cmocka_unit_test(test_numbers_dies),
	};

	return cmocka_run_group_tests(tests, describe_pmus, forget_pmus);
}
