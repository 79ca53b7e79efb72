/* Loads libnvidia-ml.so.1 and calls its functions. The recorder is not linked with it. */
#pragma once

#include "format/base/error.h"
#include "format/nvidia/nvml.h"

#include <stddef.h>

enum nvml_function {
	CALL_INIT,
	CALL_SHUTDOWN,
	CALL_DRIVER_VERSION,
	CALL_HANDLE,
	CALL_NAME,
	CALL_UUID,
	CALL_UTILIZATION,
	CALL_MEMORY,
	CALL_MEMORY_2,
	CALL_CLOCK,
	CALL_MAX_CLOCK,
	CALL_POWER,
	CALL_POWER_LIMIT,
	CALL_ENERGY,
	CALL_TEMPERATURE,
	CALL_REASONS,
	CALL_OLD_REASONS,
	CALL_FIELDS,
	CALL_PROCESS_LOAD,
	CALL_MIG_MODE,
	CALL_MIG_COUNT,
	CALL_MIG_HANDLE,
	/* Each version has the three lists in the order of nvidia_list_names. */
	CALL_LISTS_2,
	CALL_LISTS_3 = CALL_LISTS_2 + 3,
	CALL_COUNT = CALL_LISTS_3 + 3,
};

/* Returns 0, -ENOSYS in the static recorder, or -ELIBACC with the loader's message in @error. */
int nvml_load(struct error *error);

struct source;
/* Each later call of this thread sets the source's call_deadline_ns while it lasts. */
void nvml_call_for(struct source *source);

/*
 * These return an enum nvml_status, which is NVML_NO_FUNCTION if the library lacks the function.
 * Each serves all the functions that have its parameters.
 */
int nvml_init(void);
int nvml_shutdown(void);
int nvml_driver_version(char text[NVML_TEXT_SIZE]);
int nvml_handle(const char *address, void **handle);
int nvml_text(enum nvml_function function, void *handle, char text[NVML_TEXT_SIZE]);
int nvml_get(enum nvml_function function, void *handle, void *result);
int nvml_get_nth(enum nvml_function function, void *handle, unsigned which, void *result);
/* @first is a list's count, which goes in and out, or the first of two results. */
int nvml_get_two(enum nvml_function function, void *handle, unsigned *first, void *second);
int nvml_process_load(void *handle, struct nvml_process_load *loads, unsigned *count,
		      uint64_t since_unix_us);
