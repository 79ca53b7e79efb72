/* The system source: the machine's CPUs, memory and heat, and the processes that hold a GPU. */
#include "capture/sources/system/machine.h"
#include "capture/sources/system/processes.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct system {
	struct machine machine;
	struct processes processes;
};

static int system_open(struct source *source)
{
	struct system *system = source->state = calloc(1, sizeof(*system));
	int r = system ? machine_open(&system->machine, source) : -ENOMEM;

	if (r == -ENODEV)
		return error_set(&source->status, r, "there is no %s/proc/stat",
				 source->options->root);
	if (r < 0)
		return r;
	source->min_gap_ns = NS_PER_S;
	source_note(source, "machine", "page_size: %ld\n", sysconf(_SC_PAGESIZE));
	error_print(&source->status, "CPU and memory, %lld CPU clock%s, %lld thermal zone%s",
		    PLURAL_ARGS(system->machine.clocks), PLURAL_ARGS(system->machine.zones));
	return 0;
}

static int system_sample(struct source *source)
{
	struct system *system = source->state;
	/* The processes come first, as a thermal zone can take milliseconds to read. */
	int r = processes_sample(&system->processes, source);

	return r < 0 ? r : machine_sample(&system->machine, source);
}

static void system_close(struct source *source)
{
	struct system *system = source->state;

	if (!system)
		return;
	machine_free(&system->machine);
	processes_free(&system->processes);
	free(system);
}

const struct source_type system_source = {
	.id = SOURCE_SYSTEM,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.open = system_open,
	.sample = system_sample,
	.close = system_close,
};
