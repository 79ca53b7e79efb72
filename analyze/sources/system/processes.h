/* The part of the system's model that writes the view process_usage and its twin by minute. */
#pragma once

#include "analyze/replay/model.h"

struct cpu_users {
	struct map by_pid;
	struct rows *usage, *rests, *minutes;
	int64_t read_ns; /* when the previous sample's readings were taken */
};

void cpu_users_start(struct cpu_users *users, struct import *import);
/* @read_ns is when this sample's readings were taken. */
void cpu_users_step(struct cpu_users *users, struct import *import, const struct step *step,
		    int64_t read_ns);
void cpu_users_finish(struct cpu_users *users, struct import *import);
void cpu_users_free(struct cpu_users *users);
