/*
 * The part of the binary interface of NVML, NVIDIA's management library, that the recorder uses.
 * tests/nvidia/layout.c checks every number and layout here against NVIDIA's own header.
 */
#pragma once

#include <stdint.h>

/* What a function returns. */
enum nvml_status {
	NVML_OK = 0,
	NVML_UNSUPPORTED = 3,
	NVML_DENIED = 4,
	NVML_NOT_FOUND = 6,
	NVML_TOO_SMALL = 7,
	NVML_NO_DRIVER = 9,
	NVML_NO_FUNCTION = 13, /* the recorder also gives this if the library lacks the function */
	NVML_LOST = 15,
	NVML_NEEDS_RESET = 16,
	NVML_BLOCKED = 17,
	NVML_MISMATCH = 18,
	NVML_UNKNOWN = 999,
};

/* Arguments that choose a clock or a sensor. */
enum {
	NVML_SM_CLOCK = 1,
	NVML_MEMORY_CLOCK = 2,
	NVML_CORE_TEMPERATURE = 0,
};

/* Why the clock is held down. Bit 0 says that the GPU is idle. */
enum {
	NVML_REASON_APPLICATION_CLOCKS = 0x2,
	NVML_REASON_POWER_CAP = 0x4,
	NVML_REASON_HARDWARE = 0x8,
	NVML_REASON_SYNC_BOOST = 0x10,
	NVML_REASON_SOFTWARE_THERMAL = 0x20,
	NVML_REASON_HARDWARE_THERMAL = 0x40,
	NVML_REASON_POWER_BRAKE = 0x80,
	NVML_REASON_DISPLAY = 0x100,
};

/* Ids from 251 up mean different things in different versions, so none is used. */
enum nvml_field_id {
	NVML_FIELD_REPLAYS = 94,
	NVML_FIELD_SENT_BYTES = 197,
	NVML_FIELD_RECEIVED_BYTES = 198,
};

enum nvml_value_type {
	NVML_AS_U32 = 1,
	NVML_AS_ULONG = 2,
	NVML_AS_U64 = 3,
	NVML_AS_I64 = 4,
	NVML_AS_I32 = 5,
};

#define NVML_TEXT_SIZE 96
#define NVML_MEMORY_VERSION_2 0x02000028

struct nvml_utilization {
	uint32_t gpu, memory; /* percent */
};

struct nvml_memory {
	uint64_t total, free, used;
};

struct nvml_memory_2 {
	uint32_t version;
	uint64_t total, reserved, free, used;
};

struct nvml_process {
	uint32_t pid;
	uint64_t memory; /* all ones if it is unknown */
	uint32_t gpu_instance, compute_instance;
};

struct nvml_process_load {
	uint32_t pid;
	uint64_t unix_us;
	uint32_t sm, memory, encoder, decoder; /* percent */
};

struct nvml_field {
	uint32_t id, scope;
	int64_t unix_us, latency_us;
	uint32_t type, status;
	union {
		uint32_t u32;
		unsigned long ulong;
		uint64_t u64;
	} value;
};
