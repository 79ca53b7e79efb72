#include "format/perf/generic.h"

#include "format/perf/terms.h"

#include <linux/perf_event.h>
#include <stdio.h>

/* A row's index is the event's id. The row lists its spellings, with the usual one first. */
static const char *const hardware[] = {
	"cycles cpu-cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches branch-instructions",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend idle-cycles-frontend",
	"stalled-cycles-backend idle-cycles-backend",
	"ref-cycles",
};

static const char *const software[] = {
	"cpu-clock",
	"task-clock",
	"page-faults faults",
	"context-switches cs",
	"cpu-migrations migrations",
	"minor-faults",
	"major-faults",
	"alignment-faults",
	"emulation-faults",
	"dummy",
	"bpf-output",
	"cgroup-switches",
};

static const char *const caches[] = {
	"L1-dcache l1-d l1d L1-data",
	"L1-icache l1-i l1i L1-instruction",
	"LLC L2",
	"dTLB d-tlb Data-TLB",
	"iTLB i-tlb Instruction-TLB",
	"branch branches bpu btb bpc",
	"node",
};

static const char *const operations[] = {
	"load loads read",
	"store stores write",
	"prefetch prefetches speculative-read speculative-load",
};

static const char *const results[] = { "refs Reference ops access", "misses miss" };

/* Other names and codes that core PMUs have for cycles and instructions. */
static const struct {
	const char *terms;
	unsigned id;
} synonyms[] = {
	/* Arm, and s390's counter facility. */
	{ "cpu_cycles", PERF_COUNT_HW_CPU_CYCLES },
	{ "inst_retired", PERF_COUNT_HW_INSTRUCTIONS },
	/* The alternatives on PMC1 that the Power ISA defines; generic-compat-pmu.c. */
	{ "pmc=1,pmcxsel=0xf0", PERF_COUNT_HW_CPU_CYCLES },
	{ "pmc=1,pmcxsel=0xfe", PERF_COUNT_HW_INSTRUCTIONS },
};

/*
 * If @name starts with a spelling from @table, removes that and the '-' after it, and returns the
 * spelling's row. Otherwise returns -1.
 */
static int eat_spelling(struct span *name, const char *const *table, size_t count)
{
	for (size_t row = 0; row < count; row++) {
		struct span spellings = span_of(table[row]), word;

		while (span_next_word(&spellings, &word)) {
			bool more = name->size > word.size + 1 && name->data[word.size] == '-';

			if ((more || name->size == word.size) &&
			    !strncasecmp(name->data, word.data, word.size)) {
				span_skip(name, word.size + more);
				return row;
			}
		}
	}
	return -1;
}

static bool parse_plain(struct span name, const char *const *table, size_t count, uint32_t type,
			struct pmu_attr *attr)
{
	int row = eat_spelling(&name, table, count);

	if (row < 0 || name.size)
		return false;
	*attr = (struct pmu_attr){ type, { row } };
	return true;
}

static struct pmu_attr cache_event(uint64_t cache, uint64_t operation, uint64_t result)
{
	return (struct pmu_attr){ PERF_TYPE_HW_CACHE, { cache | operation << 8 | result << 16 } };
}

/*
 * Parses CACHE[-OPERATION][-RESULT], such as LLC-load-misses. The last two may come in either
 * order, and default to read and access.
 */
static bool parse_cache(struct span name, struct pmu_attr *attr)
{
	int cache = eat_spelling(&name, caches, COUNT_OF(caches));
	int result = eat_spelling(&name, results, COUNT_OF(results));
	int operation = eat_spelling(&name, operations, COUNT_OF(operations));

	if (result < 0)
		result = eat_spelling(&name, results, COUNT_OF(results));
	if (cache < 0 || name.size)
		return false;
	*attr = cache_event(cache, MAX(operation, 0), MAX(result, 0));
	return true;
}

static bool parse_raw(struct span name, struct pmu_attr *attr)
{
	uint64_t config;

	if (!span_eat(&name, "r") || span_to_u64(name, 16, &config) < 0)
		return false;
	*attr = (struct pmu_attr){ PERF_TYPE_RAW, { config } };
	return true;
}

bool generic_parse(struct span name, struct pmu_attr *attr)
{
	return parse_plain(name, hardware, COUNT_OF(hardware), PERF_TYPE_HARDWARE, attr) ||
	       parse_plain(name, software, COUNT_OF(software), PERF_TYPE_SOFTWARE, attr) ||
	       parse_cache(name, attr) || parse_raw(name, attr);
}

bool generic_at(size_t index, struct pmu_attr *attr)
{
	const size_t per_cache = COUNT_OF(operations) * COUNT_OF(results);

	if (index < COUNT_OF(software)) {
		*attr = (struct pmu_attr){ PERF_TYPE_SOFTWARE, { index } };
		return true;
	}
	index -= COUNT_OF(software);
	if (index < COUNT_OF(hardware)) {
		*attr = (struct pmu_attr){ PERF_TYPE_HARDWARE, { index } };
		return true;
	}
	index -= COUNT_OF(hardware);
	*attr = cache_event(index / per_cache, index % per_cache / COUNT_OF(results),
			    index % COUNT_OF(results));
	return index / per_cache < COUNT_OF(caches);
}

static struct generic_name usual_spelling(const char *const *table, size_t count, uint64_t row)
{
	struct generic_name name = { "" };

	if (row < count)
		span_copy((struct span){ table[row], strcspn(table[row], " ") }, name.text,
			  sizeof(name.text));
	return name;
}

static struct generic_name cache_name(uint64_t config)
{
	static const char *const endings[][2] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	uint64_t operation = config >> 8 & 0xff, result = config >> 16;
	struct generic_name name = usual_spelling(caches, COUNT_OF(caches), config & 0xff);
	size_t size = strlen(name.text);

	if (!size || operation >= COUNT_OF(operations) || result >= COUNT_OF(results))
		return (struct generic_name){ "" };
	snprintf(name.text + size, sizeof(name.text) - size, "-%s", endings[operation][result]);
	return name;
}

static bool encodes_as(const struct snapshot *snapshot, const char *pmu, struct span terms,
		       const struct pmu_attr *attr)
{
	struct pmu_attr named;
	struct error ignored;

	return !terms_encode(snapshot, pmu, terms, &named, &ignored) &&
	       !memcmp(named.config, attr->config, sizeof(attr->config));
}

/* The generic hardware id of a core PMU's raw code, or one past the last. */
static size_t hardware_id(const struct snapshot *snapshot, const char *pmu,
			  const struct pmu_attr *attr)
{
	for (size_t id = 0; id < COUNT_OF(hardware); id++) {
		struct span spellings = span_of(hardware[id]), word;

		while (span_next_word(&spellings, &word))
			if (encodes_as(snapshot, pmu, word, attr))
				return id;
	}
	for (size_t i = 0; i < COUNT_OF(synonyms); i++)
		if (encodes_as(snapshot, pmu, span_of(synonyms[i].terms), attr))
			return synonyms[i].id;
	return COUNT_OF(hardware);
}

struct generic_name generic_name(const struct snapshot *snapshot, const char *pmu,
				 const struct pmu_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		return usual_spelling(hardware, COUNT_OF(hardware), attr->config[0]);
	case PERF_TYPE_SOFTWARE:
		return usual_spelling(software, COUNT_OF(software), attr->config[0]);
	case PERF_TYPE_HW_CACHE:
		return cache_name(attr->config[0]);
	default:
		if (!generic_is_core(pmu, pmu_file(snapshot, pmu, "cpus").data))
			return (struct generic_name){ "" };
		return usual_spelling(hardware, COUNT_OF(hardware),
				      hardware_id(snapshot, pmu, attr));
	}
}

/* is_pmu_core() and is_sysfs_pmu_core() in perf. */
bool generic_is_core(const char *pmu, bool has_cpus_file)
{
	return has_cpus_file || !strcmp(pmu, "cpu") || !strcmp(pmu, "cpum_cf");
}
