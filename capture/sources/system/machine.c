#include "capture/sources/system/machine.h"

#include "format/system/proc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CLOCKS_MOST 8
#define ZONES_MOST 32
#define SEARCH_EVERY_NS NS_PER_MINUTE

/* Most lines of these files change all the time and tell us nothing, so only some are recorded. */
static const struct proc_file {
	const char *path;
	enum extent extent;
	const char *keys[6]; /* how the recorded lines start */
} proc_files[MACHINE_PROC_FILES] = {
	{ "/proc/stat", READ_START, { "cpu " } },
	{ "/proc/meminfo",
	  READ_START,
	  { "MemTotal:", "MemAvailable:", "SwapFree:", "CmaTotal:", "CmaFree:" } },
	{ "/proc/vmstat", READ_WHOLE, { "oom_kill ", "cma_alloc_fail " } },
	{ "/proc/pressure/cpu", READ_START, { "some " } },
	{ "/proc/pressure/io", READ_START, { "some " } },
	{ "/proc/pressure/memory", READ_START, { "some ", "full " } },
};

/* The running averages of a pressure follow from its total, and are left out. */
static void keep_line(struct buffer *kept, struct span line)
{
	const char *separator = "";
	struct span word;

	while (span_next_word(&line, &word)) {
		if (span_eat(&word, "avg"))
			continue;
		buffer_printf(kept, "%s%.*s", separator, SPAN_ARGS(word));
		separator = " ";
	}
	buffer_add(kept, "\n", 1);
}

static int read_proc_file(struct machine *machine, struct source *source,
			  const struct proc_file *file)
{
	int r = system_reread(source, file->path, file->extent, &machine->text,
			      &machine->proc_fds[file - proc_files]);
	struct span rest = buffer_span(&machine->text), line;

	buffer_clear(&machine->kept);
	while (r >= 0 && span_next(&rest, '\n', &line))
		for (const char *const *key = file->keys; *key; key++)
			if (line.size && line.data[0] == **key &&
			    !strncmp(line.data, *key, strlen(*key)))
				keep_line(&machine->kept, line);
	return machine->kept.failed ? -ENOMEM : r;
}

static int add_sensor(struct machine *machine, const char *path)
{
	char *copy = strdup(path);

	if (copy && ARRAY_ADD(machine->sensors, copy) >= 0)
		return 0;
	free(copy);
	return -ENOMEM;
}

static int count_only(struct source *source UNUSED, const char *path UNUSED, void *arg UNUSED)
{
	return 0;
}

struct clock_search {
	struct machine *machine;
	int seen, step;
};

static int found_clock(struct source *source UNUSED, const char *path, void *arg)
{
	struct clock_search *search = arg;

	if (search->seen++ % search->step)
		return 0;
	search->machine->clocks++;
	return add_sensor(search->machine, path);
}

/* A radio's temperature is read by a command to its firmware, which wakes the chip. */
static bool is_radio(struct span type)
{
	return span_eat(&type, "iwlwifi") || span_eat(&type, "mt76") || span_eat(&type, "mt79");
}

static int found_zone(struct source *source, const char *path, void *arg)
{
	struct span folder = span_of(path);
	struct machine *machine = arg;
	char type[RECORD_MAX_NAME];

	span_eat_suffix(&folder, "/temp");
	snprintf(type, sizeof(type), "%.*s/type", SPAN_ARGS(folder));
	if (machine->zones == ZONES_MOST ||
	    system_read(source, type, READ_START, &machine->text) < 0 ||
	    is_radio(buffer_span(&machine->text)))
		return 0;
	source_update(source, RECORD_FILE, type, buffer_span(&machine->text));
	machine->zones++;
	return add_sensor(machine, path);
}

static bool is_sensor(const struct machine *machine, const char *path)
{
	for (size_t i = 0; i < machine->sensors.count; i++)
		if (!strcmp(machine->sensors.items[i], path))
			return true;
	return false;
}

/* x86 has a clock for each CPU. Of many, we read a few that are evenly spread. */
static int search_sensors(struct machine *machine, struct source *source)
{
	static const char clocks[] = SYSTEM_CLOCKS "*/scaling_cur_freq";
	struct machine old = *machine;
	int r = source_glob(source, clocks, count_only, NULL);
	struct clock_search search = { machine, .step = (r + CLOCKS_MOST - 1) / CLOCKS_MOST };

	memset(&machine->sensors, 0, sizeof(machine->sensors));
	machine->clocks = machine->zones = 0;
	machine->next_search_ns = source->t_ns + SEARCH_EVERY_NS;
	if (r > 0)
		r = source_glob(source, clocks, found_clock, &search);
	if (r >= 0)
		r = source_glob(source, SYSTEM_ZONES "*/temp", found_zone, machine);
	for (size_t i = 0; i < old.sensors.count; i++) {
		if (!is_sensor(machine, old.sensors.items[i]))
			source_gone(source, old.sensors.items[i]);
		free(old.sensors.items[i]);
	}
	free(old.sensors.items);
	return MIN(r, 0);
}

int machine_open(struct machine *machine, struct source *source)
{
	bool any = false;
	int r;

	for (size_t i = 0; i < COUNT_OF(proc_files); i++) {
		r = read_proc_file(machine, source, &proc_files[i]);
		/* A kernel that was booted with psi=0 has the pressure files, but refuses a read.
		 */
		if (r == -ENOENT || r == -EOPNOTSUPP)
			machine->missing |= 1U << i;
		else
			any = true;
	}
	r = search_sensors(machine, source);
	return r < 0 || any || machine->sensors.count ? r : -ENODEV;
}

int machine_sample(struct machine *machine, struct source *source)
{
	for (size_t i = 0; i < COUNT_OF(proc_files); i++) {
		const struct proc_file *file = &proc_files[i];
		int r;

		if (machine->missing & 1U << i)
			continue;
		r = read_proc_file(machine, source, file);
		if (r < 0)
			system_failed(source, file->path, r);
		else
			source_put(source, RECORD_FILE, file->path, buffer_span(&machine->kept));
	}
	for (size_t i = 0; i < machine->sensors.count; i++) {
		const char *path = machine->sensors.items[i];
		int r = system_read(source, path, READ_START, &machine->text);

		if (r < 0)
			system_failed(source, path, r);
		else
			source_put(source, RECORD_FILE, path, buffer_span(&machine->text));
	}
	return source->t_ns < machine->next_search_ns ? 0 : search_sensors(machine, source);
}

void machine_free(struct machine *machine)
{
	for (size_t i = 0; i < COUNT_OF(proc_files); i++)
		system_release(&machine->proc_fds[i]);
	for (size_t i = 0; i < machine->sensors.count; i++)
		free(machine->sensors.items[i]);
	free(machine->sensors.items);
	buffer_free(&machine->text);
	buffer_free(&machine->kept);
}
