/* The files of ROCm's kernel driver, KFD: see drivers/gpu/drm/amd/amdkfd/kfd_process.c in Linux. */
#pragma once

#include "format/gpu/node.h"

#define KFD_FOLDER "/sys/class/kfd/kfd/"
#define KFD_PROCESSES KFD_FOLDER "proc/"
#define KFD_NODES KFD_FOLDER "topology/nodes/"

enum kfd_figure {
	KFD_VRAM,	/* bytes */
	KFD_COPY_US,	/* a running total over all the process's copy queues */
	KFD_EVICTED_MS, /* a running total */
	KFD_FIGURES,
};

/* One process on one GPU. Its bytes can be a map's key. */
struct kfd_use {
	int pid;
	unsigned gpu_id;
};

struct kfd_file {
	struct kfd_use use;
	enum kfd_figure figure;
};

struct kfd_path {
	char text[96];
};

struct kfd_path kfd_path(struct kfd_use use, enum kfd_figure figure);
bool kfd_parse_path(struct span path, struct kfd_file *file);
/* The file's value, or -1. */
int64_t kfd_number(const struct snapshot *snapshot, struct kfd_use use, enum kfd_figure figure);
/* Finds the GPU's render node in the topology. */
bool kfd_find_node(const struct snapshot *snapshot, unsigned gpu_id, struct gpu_node *node);
