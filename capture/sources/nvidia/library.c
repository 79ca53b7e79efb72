#include "capture/sources/nvidia/library.h"

#include "capture/core/source.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static void *functions[CALL_COUNT];
static _Thread_local struct source *caller;

void nvml_call_for(struct source *source)
{
	caller = source;
}

static void begin_call(void)
{
	if (caller)
		caller->call_deadline_ns = deadline_in(CALL_PATIENCE_NS);
}

static int end_call(int status)
{
	if (caller)
		caller->call_deadline_ns = 0;
	return status;
}

/* Calls a function whose parameters have the @types, which are in parentheses. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CALL(function, types, ...)                                                            \
	(functions[function]                                                                  \
		 ? (begin_call(), end_call(((int(*) types)functions[function])(__VA_ARGS__))) \
		 : NVML_NO_FUNCTION)
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * The library's own exit handlers may wait for a call that hangs. Ours is registered later, so it
 * runs first, and ends the process without them. main() has flushed its output by then, and the
 * kernel releases the GPUs.
 */
static void skip_exit_handlers(int status, void *arg UNUSED)
{
	_exit(status);
}

#ifdef STATIC_RECORDER

int nvml_load(struct error *error)
{
	return error_set(error, -ENOSYS, "linked statically");
}

#else

static const char *const names[CALL_COUNT] = {
	[CALL_INIT] = "nvmlInit_v2",
	[CALL_SHUTDOWN] = "nvmlShutdown",
	[CALL_DRIVER_VERSION] = "nvmlSystemGetDriverVersion",
	[CALL_HANDLE] = "nvmlDeviceGetHandleByPciBusId_v2",
	[CALL_NAME] = "nvmlDeviceGetName",
	[CALL_UUID] = "nvmlDeviceGetUUID",
	[CALL_UTILIZATION] = "nvmlDeviceGetUtilizationRates",
	[CALL_MEMORY] = "nvmlDeviceGetMemoryInfo",
	[CALL_MEMORY_2] = "nvmlDeviceGetMemoryInfo_v2",
	[CALL_CLOCK] = "nvmlDeviceGetClockInfo",
	[CALL_MAX_CLOCK] = "nvmlDeviceGetMaxClockInfo",
	[CALL_POWER] = "nvmlDeviceGetPowerUsage",
	[CALL_POWER_LIMIT] = "nvmlDeviceGetEnforcedPowerLimit",
	[CALL_ENERGY] = "nvmlDeviceGetTotalEnergyConsumption",
	[CALL_TEMPERATURE] = "nvmlDeviceGetTemperature",
	[CALL_REASONS] = "nvmlDeviceGetCurrentClocksEventReasons",
	[CALL_OLD_REASONS] = "nvmlDeviceGetCurrentClocksThrottleReasons",
	[CALL_FIELDS] = "nvmlDeviceGetFieldValues",
	[CALL_PROCESS_LOAD] = "nvmlDeviceGetProcessUtilization",
	[CALL_MIG_MODE] = "nvmlDeviceGetMigMode",
	[CALL_MIG_COUNT] = "nvmlDeviceGetMaxMigDeviceCount",
	[CALL_MIG_HANDLE] = "nvmlDeviceGetMigDeviceHandleByIndex",
	[CALL_LISTS_2] = "nvmlDeviceGetComputeRunningProcesses_v2",
	[CALL_LISTS_2 + 1] = "nvmlDeviceGetGraphicsRunningProcesses_v2",
	[CALL_LISTS_2 + 2] = "nvmlDeviceGetMPSComputeRunningProcesses_v2",
	[CALL_LISTS_3] = "nvmlDeviceGetComputeRunningProcesses_v3",
	[CALL_LISTS_3 + 1] = "nvmlDeviceGetGraphicsRunningProcesses_v3",
	[CALL_LISTS_3 + 2] = "nvmlDeviceGetMPSComputeRunningProcesses_v3",
};

/* The library stays loaded for good, since it may have threads of its own. */
int nvml_load(struct error *error)
{
	static void *library;

	if (library)
		return 0;
	library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return error_set(error, -ELIBACC, "%s", dlerror());
	on_exit(skip_exit_handlers, NULL);
	for (size_t i = 0; i < CALL_COUNT; i++)
		functions[i] = dlsym(library, names[i]);
	return 0;
}

#endif

int nvml_init(void)
{
	static bool has_started;
	int status = CALL(CALL_INIT, (void));

	/* Starting may have registered more exit handlers. */
	if (status == NVML_OK && !has_started)
		has_started = !on_exit(skip_exit_handlers, NULL);
	return status;
}

int nvml_shutdown(void)
{
	return CALL(CALL_SHUTDOWN, (void));
}

int nvml_driver_version(char text[NVML_TEXT_SIZE])
{
	return CALL(CALL_DRIVER_VERSION, (char *, unsigned), text, NVML_TEXT_SIZE);
}

int nvml_handle(const char *address, void **handle)
{
	return CALL(CALL_HANDLE, (const char *, void **), address, handle);
}

int nvml_text(enum nvml_function function, void *handle, char text[NVML_TEXT_SIZE])
{
	return CALL(function, (void *, char *, unsigned), handle, text, NVML_TEXT_SIZE);
}

int nvml_get(enum nvml_function function, void *handle, void *result)
{
	return CALL(function, (void *, void *), handle, result);
}

int nvml_get_nth(enum nvml_function function, void *handle, unsigned which, void *result)
{
	return CALL(function, (void *, unsigned, void *), handle, which, result);
}

int nvml_get_two(enum nvml_function function, void *handle, unsigned *first, void *second)
{
	return CALL(function, (void *, unsigned *, void *), handle, first, second);
}

int nvml_process_load(void *handle, struct nvml_process_load *loads, unsigned *count,
		      uint64_t since_unix_us)
{
	return CALL(CALL_PROCESS_LOAD, (void *, void *, unsigned *, unsigned long long), handle,
		    loads, count, since_unix_us);
}
