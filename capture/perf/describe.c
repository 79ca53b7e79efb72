#include "capture/perf/describe.h"

#include "format/perf/pmu.h"
#include "format/perf/topology.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct pmu_search {
	int (*found)(struct source *source, const char *pmu, void *arg);
	void *arg;
};

static int describe_path(struct source *source, const char *path, void *changed)
{
	*(bool *)changed |= source_describe(source, "%s", path);
	return 0;
}

static bool describe_folder(struct source *source, const char *pmu, const char *folder)
{
	char pattern[PATH_MAX];
	bool changed = false;

	snprintf(pattern, sizeof(pattern), PMU_DIR "/%s/%s/*", pmu, folder);
	source_glob(source, pattern, describe_path, &changed);
	return changed;
}

bool describe_pmu(struct source *source, const char *pmu)
{
	bool changed = source_describe(source, PMU_DIR "/%s/type", pmu);

	changed |= describe_pmu_cpus(source, pmu);
	changed |= describe_folder(source, pmu, "format");
	changed |= describe_folder(source, pmu, "events");
	return changed;
}

bool describe_pmu_cpus(struct source *source, const char *pmu)
{
	bool changed = source_describe(source, PMU_DIR "/%s/cpumask", pmu);

	changed |= source_describe(source, PMU_DIR "/%s/cpus", pmu);
	return changed;
}

bool describe_online(struct source *source)
{
	struct buffer list = { 0 };
	int fd = source_open(source, O_RDONLY, CPUS_DIR "/online");
	bool changed = false;

	/* If --root has no such list, use the running kernel's, on which the events are opened. */
	if (fd == -ENOENT)
		fd = open(CPUS_DIR "/online", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	if (read_whole(fd, &list) >= 0)
		changed =
			source_update(source, RECORD_FILE, CPUS_DIR "/online", buffer_span(&list));
	close(fd);
	buffer_free(&list);
	return changed;
}

/* Records the first match and ends the search, since one device shows its bus's NUMA node. */
static int describe_first(struct source *source, const char *path, void *changed)
{
	describe_path(source, path, changed);
	return -ECANCELED;
}

static int describe_die(struct source *source, const char *path, void *changed)
{
	char pattern[PATH_MAX];
	struct span bus;

	describe_path(source, path, changed);
	bus = snapshot_data(&source->snapshot, RECORD_FILE, "%s", path);
	if (!bus.data)
		return 0;
	snprintf(pattern, sizeof(pattern), "/sys/devices/pci%.*s/*:*/numa_node",
		 SPAN_ARGS(span_trim(bus)));
	source_glob(source, pattern, describe_first, changed);
	return 0;
}

bool describe_topology(struct source *source)
{
	static const char *const files[] = { "physical_package_id", "die_id" };
	bool changed = describe_online(source);
	struct cpus online = { 0 };
	int cpu;

	cpus_online(&source->snapshot, &online);
	/* An offline CPU loses its topology/ folder, so what is known of it is left in place. */
	cpus_each(cpu, &online)
		for (size_t i = 0; i < COUNT_OF(files); i++)
			if (!snapshot_data(&source->snapshot, RECORD_FILE,
					   CPUS_DIR "/cpu%d/topology/%s", cpu, files[i])
				     .data)
				changed |= source_describe(source, CPUS_DIR "/cpu%d/topology/%s",
							   cpu, files[i]);
	source_glob(source, NODES_DIR "/node[0-9]*/cpulist", describe_path, &changed);
	source_glob(source, PMU_DIR "/uncore_iio*/die[0-9]*", describe_die, &changed);
	return changed;
}

static int found_pmu(struct source *source, const char *path, void *arg)
{
	const struct pmu_search *search = arg;
	char pmu[PMU_NAME_SIZE];

	if (!span_copy(span_basename(span_of(path)), pmu, sizeof(pmu)))
		return 0;
	return search->found(source, pmu, search->arg);
}

int find_pmus(struct source *source, const char *pattern,
	      int (*found)(struct source *source, const char *pmu, void *arg), void *arg)
{
	struct pmu_search search = { found, arg };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), PMU_DIR "/%s", pattern);
	return source_glob(source, path, found_pmu, &search);
}
