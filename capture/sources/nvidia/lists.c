#include "capture/sources/nvidia/nvidia.h"

#define FIRST_CAPACITY 128
#define MAX_CAPACITY 16384
/* More than any driver has written for one record, so that one that we misjudge does no harm. */
#define RECORD_ROOM 64
#define MAX_MIG_DEVICES 64

/*
 * Makes a call that fills nvidia->records with *@count records, with more room for as long as it
 * asks for that.
 */
static int fetch(struct nvidia *nvidia, enum nvml_function function, void *handle,
		 uint64_t since_unix_us, unsigned *count)
{
	unsigned capacity = MAX(nvidia->records.capacity / RECORD_ROOM, FIRST_CAPACITY + 1) - 1;

	for (;;) {
		void *records = buffer_reserve(&nvidia->records, (size_t)capacity * RECORD_ROOM);
		int status;

		if (!records) {
			nvidia->source->error = -ENOMEM;
			return NVML_UNKNOWN;
		}
		/* If the driver counts more records than it writes, the rest must not be old ones.
		 */
		memset(records, 0, (size_t)capacity * RECORD_ROOM);
		*count = capacity;
		status = function == CALL_PROCESS_LOAD
				 ? nvml_process_load(handle, records, count, since_unix_us)
				 : nvml_get_two(function, handle, count, records);
		if (status == NVML_OK && *count > capacity)
			status = NVML_TOO_SMALL;
		if (status != NVML_TOO_SMALL || capacity >= MAX_CAPACITY)
			return status;
		capacity = MIN(2 * MAX(capacity, MIN(*count, MAX_CAPACITY)), MAX_CAPACITY);
	}
}

/*
 * Adds one list of a GPU or of a MIG device to the answer. Version 2 comes first, since its records
 * have the same size in every driver.
 */
static int add_list(struct nvidia *nvidia, void *handle, size_t list, bool *has_any)
{
	size_t size = sizeof(struct nvml_process);
	unsigned count;
	int status = fetch(nvidia, CALL_LISTS_2 + list, handle, 0, &count);

	if (status == NVML_UNSUPPORTED || status == NVML_NO_FUNCTION) {
		size = nvidia->process_size;
		status = fetch(nvidia, CALL_LISTS_3 + list, handle, 0, &count);
	}
	for (size_t i = 0; status == NVML_OK && i < count; i++) {
		struct nvml_process process;

		memcpy(&process, nvidia->records.data + i * size, sizeof(process));
		*has_any = true;
		if (!nvidia_is_in_scope(nvidia, (int)process.pid))
			continue;
		words_add(&nvidia->words, process.pid);
		words_add(&nvidia->words, process.memory);
		words_add(&nvidia->words, process.gpu_instance);
		words_add(&nvidia->words, process.compute_instance);
	}
	return status;
}

/* With MIG, the whole GPU's lists need privilege, and those of its MIG devices do not. */
static int add_mig_lists(struct nvidia *nvidia, void *handle, size_t list, bool *has_any)
{
	unsigned count = 0;
	int status = NVML_DENIED;

	nvml_get(CALL_MIG_COUNT, handle, &count);
	for (unsigned i = 0; i < MIN(count, MAX_MIG_DEVICES); i++) {
		void *part;

		if (nvml_get_nth(CALL_MIG_HANDLE, handle, i, &part) != NVML_OK)
			continue;
		status = add_list(nvidia, part, list, has_any);
		if (status != NVML_OK)
			break;
	}
	return status;
}

static void read_list(struct nvidia *nvidia, struct nvidia_gpu *gpu, size_t list)
{
	bool has_any = false;
	int status;

	answer_begin(nvidia, NVML_OK);
	status = add_list(nvidia, gpu->handle, list, &has_any);
	if (status == NVML_DENIED && nvidia_has_mig(&nvidia->source->snapshot, gpu->name.text))
		status = add_mig_lists(nvidia, gpu->handle, list, &has_any);
	if (status != NVML_OK)
		answer_begin(nvidia, status);
	answer_record(nvidia, gpu, nvidia_list_names[list], false);
	/* A display server is listed even while the GPU could sleep, but a compute process is not.
	 */
	gpu->in_use |= has_any && !list;
}

static void read_loads(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	unsigned count;
	int status = fetch(nvidia, CALL_PROCESS_LOAD, gpu->handle, gpu->load_seen_us, &count);
	uint64_t now_us = clock_ns(CLOCK_REALTIME) / NS_PER_US;

	answer_begin(nvidia, status);
	for (size_t i = 0; status == NVML_OK && i < count; i++) {
		struct nvml_process_load load;

		memcpy(&load, nvidia->records.data + i * sizeof(load), sizeof(load));
		gpu->load_seen_us = MAX(gpu->load_seen_us, load.unix_us);
		/* Another process's sample shows that ours were idle, so its time is kept. */
		if (!nvidia_is_in_scope(nvidia, (int)load.pid))
			load = (struct nvml_process_load){ .unix_us = load.unix_us };
		words_add(&nvidia->words, load.pid);
		words_add(&nvidia->words, load.unix_us);
		words_add(&nvidia->words, load.sm);
		words_add(&nvidia->words, load.memory);
		words_add(&nvidia->words, load.encoder);
		words_add(&nvidia->words, load.decoder);
	}
	/* If the wall clock was set back, newer samples have earlier times. */
	gpu->load_seen_us = MIN(gpu->load_seen_us, now_us);
	answer_record(nvidia, gpu, "process_load", false);
}

void nvidia_read_processes(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	for (size_t list = 0; list < NVIDIA_LISTS; list++)
		read_list(nvidia, gpu, list);
	read_loads(nvidia, gpu);
}
