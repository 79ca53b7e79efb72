/*
 * The nvidia source: what NVML says of each GPU that is bound to NVIDIA's driver.
 *
 *   source.c     finds the GPUs, and decides what each frame reads
 *   attach.c     starts the library and gets handles, and lets go of a GPU that wants to sleep
 *   queries.c    a GPU's load, sensors and PCIe counters
 *   lists.c      its processes, by NVML
 *   processes.c  those processes in /proc, and who holds a GPU for which NVML has no list
 *   library.c    the calls themselves
 *
 * Calls that take microseconds are made in each sample. The others are made in a *round*, which is
 * one sample in each second. The counters of PCIe bytes are *polled* between samples too.
 */
#pragma once

#include "capture/sources/gpu/orphans.h"
#include "capture/sources/nvidia/library.h"
#include "format/nvidia/answers.h"

#define NVIDIA_MAX_GPUS 64

struct nvidia_gpu {
	int64_t address;
	struct pci_name name;
	enum nvidia_state state;
	void *handle; /* while it is attached */

	/* For attach.c. */
	bool can_sleep;
	int64_t attach_ns; /* it is not attached before this */
	int64_t busy_ns;   /* when it was last found in use */
	int64_t patience_ns;

	bool in_use; /* by its last answers; set by queries.c and lists.c */
	bool counts_bytes;
	int64_t polled_ns;
	uint64_t load_seen_us; /* the time of the newest sample of a process's load */
	bool has_information;
};

struct nvidia {
	struct source *source;
	struct nvidia_gpu gpus[NVIDIA_MAX_GPUS];
	size_t count;
	size_t process_size; /* see nvidia_process_size() */
	bool round_is_due;
	int64_t round_ns, gauges_ns, tended_ns, search_ns;
	struct buffer words, records;

	/* For processes.c. */
	struct procfs procfs;
	struct orphans orphans;
	ARRAY(struct nvidia_process *) processes;
	int64_t walk_ns; /* when the next walk over /proc may come */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): @gpu is the name of a new variable */
#define each_gpu(gpu, nvidia) \
	for (struct nvidia_gpu *gpu = (nvidia)->gpus; gpu < (nvidia)->gpus + (nvidia)->count; gpu++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* attach.c. Brings each GPU's state up to date, and waits up to @wait_ns for NVML to start. */
void nvidia_tend(struct nvidia *nvidia, int64_t wait_ns);
bool nvidia_is_attaching(void);
/* A process has opened a resting GPU. */
void nvidia_end_rest(struct nvidia *nvidia, struct nvidia_gpu *gpu);

/* queries.c. An answer is built in nvidia->words: begin it, add its words, and record it. */
struct answer_name {
	char text[64];
};

struct answer_name answer_name(const struct nvidia_gpu *gpu, const char *call);
void answer_begin(struct nvidia *nvidia, int status);
/* Unless @always, it is recorded only if it differs from the last. */
void answer_record(struct nvidia *nvidia, const struct nvidia_gpu *gpu, const char *call,
		   bool always);
void nvidia_read_gauges(struct nvidia *nvidia, struct nvidia_gpu *gpu);
void nvidia_read_slow_figures(struct nvidia *nvidia, struct nvidia_gpu *gpu);
void nvidia_poll_bytes(struct nvidia *nvidia, struct nvidia_gpu *gpu);

/* lists.c */
void nvidia_read_processes(struct nvidia *nvidia, struct nvidia_gpu *gpu);

/* processes.c. Whether the process's GPU use is wanted: with -p, only some is. */
bool nvidia_is_in_scope(struct nvidia *nvidia, int pid);
/* Ends a round: finds holders where needed, and describes every process that a record names. */
int nvidia_describe_processes(struct nvidia *nvidia);
void nvidia_free_processes(struct nvidia *nvidia);
