/*
 * The records of the nvidia source, which docs/format.md lists. Most are *answers*: a RECORD_COUNTS
 * whose first word is the status that a call of NVML returned, and whose other words are its
 * result.
 */
#pragma once

#include "format/base/error.h"
#include "format/nvidia/nvml.h"
#include "format/pcie/device.h"

/* The note NVIDIA_GPUS ADDRESS has a GPU's state. Its answers are below that name. */
#define NVIDIA_GPUS "gpus/"
/* NVIDIA_HOLDERS N lists the pids that have /dev/nvidiaN open. */
#define NVIDIA_HOLDERS "holders/"
#define NVIDIA_INFORMATION "/proc/driver/nvidia/gpus/%s/information"

/* The two counters of a GPU's PCIe bytes wrap after this many. */
#define NVIDIA_WRAP_BYTES 0x1p32

enum nvidia_state {
	NVIDIA_DETACHED, /* the recorder has no handle for it */
	NVIDIA_ATTACHED,
	NVIDIA_RESTING, /* it was idle, so the recorder has let go of it, and it may fall asleep */
	NVIDIA_ASLEEP,
	NVIDIA_STATES,
};

extern const char *const nvidia_state_names[NVIDIA_STATES];
enum nvidia_state nvidia_state(const struct snapshot *snapshot, const char *address);

/* The words of one process in the answer of a list, and in that of `process_load`. */
enum {
	LISTED_PID,
	LISTED_MEMORY,
	LISTED_GPU_INSTANCE,
	LISTED_COMPUTE_INSTANCE,
	LISTED_WORDS
};
enum {
	LOAD_PID,
	LOAD_UNIX_US,
	LOAD_SM,
	LOAD_MEMORY,
	LOAD_ENCODER,
	LOAD_DECODER,
	LOAD_WORDS
};
/* The words of `pcie_bytes` after its status. The record's time is when the call returned. */
enum {
	POLL_SENT,
	POLL_RECEIVED,
	POLL_TOOK_US,
	POLL_WORDS
};

/* The names of the three lists of processes. The first is that of compute processes. */
#define NVIDIA_LISTS 3
extern const char *const nvidia_list_names[NVIDIA_LISTS];

struct nvidia_answer {
	int64_t status;	   /* -1 if there is no answer */
	struct span words; /* those after the status; empty unless that is NVML_OK */
};

struct nvidia_answer nvidia_parse_answer(struct span data);
struct nvidia_answer nvidia_answer(const struct snapshot *snapshot, const char *address,
				   const char *call);
/* Whether the GPU's lists of processes hold all its users. If not, NVIDIA_HOLDERS stands in. */
bool nvidia_has_lists(const struct snapshot *snapshot, const char *address);
bool nvidia_has_mig(const struct snapshot *snapshot, const char *address);

/* The size of a process's record in version 3 of the lists, which depends on the driver. */
size_t nvidia_process_size(struct span driver_version);
/* A mask of enum throttle_reason. */
int nvidia_throttle_reasons(uint64_t nvml_reasons);
/* The shortest time in which a counter of the GPU's PCIe bytes can come round to where it was. */
int64_t nvidia_wrap_ns(const struct snapshot *snapshot, int64_t address);
/* The N of /dev/nvidiaN, or -1 if it is not known. A machine's only GPU has any N, which is -2. */
#define NVIDIA_ANY_MINOR (-2)
int64_t nvidia_minor(const struct snapshot *snapshot, const char *address);
/* The N of a record NVIDIA_HOLDERS N, or -1. */
int64_t nvidia_holders_minor(const struct entry *holders);

/* Whether a detached GPU has met no failure, and only waits for NVML. */
bool nvidia_is_starting(const struct snapshot *snapshot, const char *address);
/* What a status means for a GPU, and any fix. */
const char *nvidia_status_text(int64_t status);
/* Writes why a detached GPU is not measured, and the fix, to follow "It is not measured: ". */
void nvidia_explain(const struct snapshot *snapshot, const char *address, struct error *why);
