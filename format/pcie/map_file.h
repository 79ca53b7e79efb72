/* A map file: lines such as "die0 uncore_iio_5 0000:48", each tying a stack to its root bus. */
#pragma once

#include "format/pcie/machine.h"

#define MAP_FILE_MAX_SIZE (1 << 20)

struct map_line {
	unsigned number; /* in the file */
	int die;
	char pmu[PMU_NAME_SIZE];
	int64_t root_bus;
};

/* Starts as { 0 }. */
struct map_file {
	ARRAY(struct map_line) lines;
};

/* 0, -ENOMEM, or -EINVAL; @error then names the line. */
int map_file_parse(struct map_file *file, struct span text, struct error *error);
/* Appends its lines, in their plainest form. */
void map_file_print(struct buffer *out, const struct map_file *file);
void map_file_free(struct map_file *file);

/*
 * Gives the units their root buses. Returns -EINVAL for a line that the machine contradicts. With
 * @lenient such a line is skipped, which suits later loads: a bus may have been removed since.
 */
int map_file_apply(const struct map_file *file, struct pcie_machine *machine, bool lenient,
		   struct error *error);
