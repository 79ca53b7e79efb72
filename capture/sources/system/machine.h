/* The machine as a whole: its CPUs, memory and thermal zones. */
#pragma once

#include "capture/sources/system/files.h"

#define MACHINE_PROC_FILES 6

/* Starts as { 0 }. */
struct machine {
	unsigned missing;	/* a bit for each file of /proc that this kernel does not offer */
	ARRAY(char *) sensors;	/* the paths of the clocks and temperatures that are read */
	size_t clocks, zones;	/* how many of each there are among those */
	int64_t next_search_ns; /* for sensors whose driver was loaded later */
	int proc_fds[MACHINE_PROC_FILES];
	struct buffer text, kept;
};

/* Returns -ENODEV if none of the files exists. */
int machine_open(struct machine *machine, struct source *source);
int machine_sample(struct machine *machine, struct source *source);
void machine_free(struct machine *machine);
