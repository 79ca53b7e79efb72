/* Compiles only if format/nvidia/nvml.h agrees with NVIDIA's header. See test_nvidia_header.py. */
#include "format/nvidia/nvml.h"

#include <nvml.h>
#include <stddef.h>

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SIZE(ours, theirs) SAME(sizeof(struct ours), sizeof(theirs))
#define MEMBER(ours, member, theirs, their_member)                           \
	SAME(offsetof(struct ours, member), offsetof(theirs, their_member)); \
	SAME(sizeof(((struct ours *)0)->member), sizeof(((theirs *)0)->their_member))

SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_UNSUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_DENIED, NVML_ERROR_NO_PERMISSION);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_TOO_SMALL, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_NO_DRIVER, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_NO_FUNCTION, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_NEEDS_RESET, NVML_ERROR_RESET_REQUIRED);
SAME(NVML_BLOCKED, NVML_ERROR_OPERATING_SYSTEM);
SAME(NVML_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NVML_UNKNOWN, NVML_ERROR_UNKNOWN);

SAME(NVML_SM_CLOCK, NVML_CLOCK_SM);
SAME(NVML_MEMORY_CLOCK, NVML_CLOCK_MEM);
SAME(NVML_CORE_TEMPERATURE, NVML_TEMPERATURE_GPU);

SAME(NVML_REASON_APPLICATION_CLOCKS, nvmlClocksEventReasonApplicationsClocksSetting);
SAME(NVML_REASON_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(NVML_REASON_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_REASON_SYNC_BOOST, nvmlClocksEventReasonSyncBoost);
SAME(NVML_REASON_SOFTWARE_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(NVML_REASON_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_REASON_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NVML_REASON_DISPLAY, nvmlClocksEventReasonDisplayClockSetting);

SAME(NVML_FIELD_REPLAYS, NVML_FI_DEV_PCIE_REPLAY_COUNTER);
SAME(NVML_FIELD_SENT_BYTES, NVML_FI_DEV_PCIE_COUNT_TX_BYTES);
SAME(NVML_FIELD_RECEIVED_BYTES, NVML_FI_DEV_PCIE_COUNT_RX_BYTES);

SAME(NVML_AS_U32, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NVML_AS_ULONG, NVML_VALUE_TYPE_UNSIGNED_LONG);
SAME(NVML_AS_U64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NVML_AS_I64, NVML_VALUE_TYPE_SIGNED_LONG_LONG);
SAME(NVML_AS_I32, NVML_VALUE_TYPE_SIGNED_INT);

SAME(NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_MEMORY_VERSION_2, nvmlMemory_v2);

SIZE(nvml_utilization, nvmlUtilization_t);
MEMBER(nvml_utilization, gpu, nvmlUtilization_t, gpu);
MEMBER(nvml_utilization, memory, nvmlUtilization_t, memory);

SIZE(nvml_memory, nvmlMemory_t);
MEMBER(nvml_memory, total, nvmlMemory_t, total);
MEMBER(nvml_memory, used, nvmlMemory_t, used);

SIZE(nvml_memory_2, nvmlMemory_v2_t);
MEMBER(nvml_memory_2, version, nvmlMemory_v2_t, version);
MEMBER(nvml_memory_2, total, nvmlMemory_v2_t, total);
MEMBER(nvml_memory_2, used, nvmlMemory_v2_t, used);

SIZE(nvml_process, nvmlProcessInfo_v2_t);
SIZE(nvml_process, nvmlProcessInfo_t);
MEMBER(nvml_process, pid, nvmlProcessInfo_t, pid);
MEMBER(nvml_process, memory, nvmlProcessInfo_t, usedGpuMemory);
MEMBER(nvml_process, gpu_instance, nvmlProcessInfo_t, gpuInstanceId);
MEMBER(nvml_process, compute_instance, nvmlProcessInfo_t, computeInstanceId);

SIZE(nvml_process_load, nvmlProcessUtilizationSample_t);
MEMBER(nvml_process_load, pid, nvmlProcessUtilizationSample_t, pid);
MEMBER(nvml_process_load, unix_us, nvmlProcessUtilizationSample_t, timeStamp);
MEMBER(nvml_process_load, sm, nvmlProcessUtilizationSample_t, smUtil);
MEMBER(nvml_process_load, memory, nvmlProcessUtilizationSample_t, memUtil);
MEMBER(nvml_process_load, encoder, nvmlProcessUtilizationSample_t, encUtil);
MEMBER(nvml_process_load, decoder, nvmlProcessUtilizationSample_t, decUtil);

SIZE(nvml_field, nvmlFieldValue_t);
MEMBER(nvml_field, id, nvmlFieldValue_t, fieldId);
MEMBER(nvml_field, scope, nvmlFieldValue_t, scopeId);
MEMBER(nvml_field, type, nvmlFieldValue_t, valueType);
MEMBER(nvml_field, status, nvmlFieldValue_t, nvmlReturn);
MEMBER(nvml_field, value, nvmlFieldValue_t, value);

/* The parameters after the handle, as capture/sources/nvidia/library.c passes them. */
#define TAKES(function, ...)                                                                  \
	_Static_assert(__builtin_types_compatible_p(__typeof__(function),                     \
						    nvmlReturn_t(nvmlDevice_t, __VA_ARGS__)), \
		       #function)

TAKES(nvmlDeviceGetName, char *, unsigned);
TAKES(nvmlDeviceGetUUID, char *, unsigned);
TAKES(nvmlDeviceGetUtilizationRates, nvmlUtilization_t *);
TAKES(nvmlDeviceGetMemoryInfo, nvmlMemory_t *);
TAKES(nvmlDeviceGetMemoryInfo_v2, nvmlMemory_v2_t *);
TAKES(nvmlDeviceGetClockInfo, nvmlClockType_t, unsigned *);
TAKES(nvmlDeviceGetMaxClockInfo, nvmlClockType_t, unsigned *);
TAKES(nvmlDeviceGetPowerUsage, unsigned *);
TAKES(nvmlDeviceGetEnforcedPowerLimit, unsigned *);
TAKES(nvmlDeviceGetTotalEnergyConsumption, unsigned long long *);
TAKES(nvmlDeviceGetTemperature, nvmlTemperatureSensors_t, unsigned *);
TAKES(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long *);
TAKES(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long *);
TAKES(nvmlDeviceGetFieldValues, int, nvmlFieldValue_t *);
TAKES(nvmlDeviceGetProcessUtilization, nvmlProcessUtilizationSample_t *, unsigned *,
      unsigned long long);
TAKES(nvmlDeviceGetMigMode, unsigned *, unsigned *);
TAKES(nvmlDeviceGetMaxMigDeviceCount, unsigned *);
TAKES(nvmlDeviceGetMigDeviceHandleByIndex, unsigned, nvmlDevice_t *);
TAKES(nvmlDeviceGetComputeRunningProcesses_v3, unsigned *, nvmlProcessInfo_t *);
TAKES(nvmlDeviceGetGraphicsRunningProcesses_v3, unsigned *, nvmlProcessInfo_t *);
TAKES(nvmlDeviceGetMPSComputeRunningProcesses_v3, unsigned *, nvmlProcessInfo_t *);
