/*
 * A stand-in for libnvidia-ml.so.1. tests/nvidia_tree.py is the other half.
 *
 * It answers from the file $NVML_STAND_IN, which it reads again whenever that is replaced. Each
 * line is "GPU KEY NUMBER...", where GPU is a PCI address, or * for all. A KEY that is a function's
 * name makes that function return NUMBER, and the KEY `all` does so for every function of the GPU.
 * A NUMBER of -1 hangs for good, and any other negative one makes the call take that many
 * microseconds.
 *
 * After the KEY `frozen`, it skips the file and those failures, so that a benchmark sees little of
 * it.
 *
 * Results are written at byte offsets, so that they do not depend on the recorder's structures.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_LINES 512
#define MAX_NUMBERS 2048
#define MAX_GPUS 16
#define PROCESS_NUMBERS 5 /* pid, memory, lists as a mask, and the percent of sm and of dec */

enum {
	OK,
	UNINITIALIZED,
	UNSUPPORTED = 3,
	DENIED,
	NOT_FOUND = 6,
	TOO_SMALL
};

struct line {
	char gpu[16], key[64];
	size_t count;
	int64_t *numbers;
};

/* A handle. Each GPU is followed by its one MIG device. */
struct gpu {
	char address[16];
	bool is_mig_device;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line lines[MAX_LINES];
static size_t line_count;
static struct gpu gpus[2 * MAX_GPUS], everything = { "*" };
static bool started, frozen;

static const struct line *find(const struct gpu *gpu, const char *key)
{
	static int64_t zeros[2];
	static const struct line none = { .numbers = zeros };

	for (const struct line *line = lines + line_count; line-- > lines;)
		if (*line->key == *key && !strcmp(line->key, key) &&
		    (*line->gpu == '*' || !strcmp(line->gpu, gpu->address)))
			return line;
	return &none;
}

static int64_t number(const struct gpu *gpu, const char *key)
{
	return find(gpu, key)->numbers[0];
}

static void load(void)
{
	static struct stat loaded;
	const char *path = getenv("NVML_STAND_IN");
	char *text = NULL, *at;
	struct stat now;
	size_t size = 0;
	FILE *file;

	if (!path || stat(path, &now) || now.st_ino == loaded.st_ino)
		return;
	loaded = now;
	file = fopen(path, "re");
	for (line_count = 0; line_count < MAX_LINES && getline(&text, &size, file) > 0;) {
		struct line *line = &lines[line_count++];
		int used = 0;

		line->numbers = line->numbers ?: calloc(MAX_NUMBERS, sizeof(*line->numbers));
		sscanf(text, "%15s %63s%n", line->gpu, line->key, &used);
		for (at = text + used, line->count = 0; *at == ' ' && line->count < MAX_NUMBERS;)
			line->numbers[line->count++] = strtoll(at, &at, 10);
	}
	free(text);
	fclose(file);
	frozen = number(&everything, "frozen");
}

static void log_call(const char *what, const char *address)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s.log", getenv("NVML_STAND_IN"));
	file = fopen(path, "ae");
	fprintf(file, "%s%s\n", what, address);
	fclose(file);
}

static int enter(const struct gpu *gpu, const char *function)
{
	int64_t status;

	if (frozen)
		return OK;
	pthread_mutex_lock(&lock);
	load();
	status = number(gpu, function) ?: gpu == &everything ? 0 : number(gpu, "all");
	if (status == -1)
		for (;;)
			pause();
	if (status < 0)
		usleep(-status);
	pthread_mutex_unlock(&lock);
	return status > 0 ? (int)status : started || gpu == &everything ? OK : UNINITIALIZED;
}

#define ENTER(gpu)                                 \
	do {                                       \
		int status = enter(gpu, __func__); \
		if (status)                        \
			return status;             \
	} while (0)

/* Like a real library's, this waits for a call that is under way. */
__attribute__((destructor)) static void unload(void)
{
	pthread_mutex_lock(&lock);
}

static int put32(void *to, size_t offset, int64_t value)
{
	memcpy((char *)to + offset, &(uint32_t){ value }, 4);
	return OK;
}

static int put64(void *to, size_t offset, int64_t value)
{
	memcpy((char *)to + offset, &value, 8);
	return OK;
}

/* A counter that has risen at @per_s since boot. */
static int64_t since_boot(int64_t per_s)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return per_s * now.tv_sec + (int64_t)((double)per_s * (double)now.tv_nsec / 1e9);
}

int nvmlInit_v2(void)
{
	ENTER(&everything);
	log_call("init", "");
	started = true;
	return OK;
}

int nvmlShutdown(void)
{
	ENTER(&everything);
	log_call("shutdown", "");
	started = false;
	return OK;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
	const int64_t *parts = find(&everything, "driver")->numbers;

	snprintf(text, size, "%d.%d.01", (int)parts[0], (int)parts[1]);
	return OK;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, struct gpu **handle)
{
	struct gpu *gpu = gpus;

	while (*gpu->address && strcmp(gpu->address, address) != 0)
		gpu += 2;
	snprintf(gpu->address, sizeof(gpu->address), "%s", address);
	gpu[1] = *gpu;
	gpu[1].is_mig_device = true;
	ENTER(gpu);
	log_call("handle ", address);
	*handle = gpu;
	return OK;
}

int nvmlDeviceGetName(struct gpu *gpu, char *text, unsigned size)
{
	snprintf(text, size, "Stand-in GPU");
	return OK;
}

int nvmlDeviceGetUUID(struct gpu *gpu, char *text, unsigned size)
{
	snprintf(text, size, "GPU-5ec4e7%.2s-0000-4000-8000-000000000000", gpu->address + 5);
	return OK;
}

#define GETTER(name, put, value)                \
	int name(struct gpu *gpu, void *result) \
	{                                       \
		ENTER(gpu);                     \
		return put(result, 0, (value)); \
	}

GETTER(nvmlDeviceGetPowerUsage, put32, number(gpu, "watts") * 1000)
GETTER(nvmlDeviceGetEnforcedPowerLimit, put32, 700000)
GETTER(nvmlDeviceGetTotalEnergyConsumption, put64, since_boot(number(gpu, "watts") * 1000))
GETTER(nvmlDeviceGetCurrentClocksEventReasons, put64, number(gpu, "reasons"))
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, put64, number(gpu, "reasons"))
GETTER(nvmlDeviceGetMaxMigDeviceCount, put32, 7)

int nvmlDeviceGetUtilizationRates(struct gpu *gpu, void *result)
{
	ENTER(gpu);
	put32(result, 0, number(gpu, "load"));
	put32(result, 4, number(gpu, "load") / 2);
	return number(gpu, "mig") ? UNSUPPORTED : OK;
}

#define TOTAL (INT64_C(80) << 30)
#define RESERVED (INT64_C(1) << 29)

int nvmlDeviceGetMemoryInfo(struct gpu *gpu, void *result)
{
	ENTER(gpu);
	put64(result, 0, TOTAL);
	put64(result, 8, TOTAL - number(gpu, "used") - RESERVED);
	return put64(result, 16, number(gpu, "used") + RESERVED);
}

int nvmlDeviceGetMemoryInfo_v2(struct gpu *gpu, uint32_t *result)
{
	ENTER(gpu);
	put64(result, 8, TOTAL);
	put64(result, 16, RESERVED);
	put64(result, 24, TOTAL - number(gpu, "used") - RESERVED);
	put64(result, 32, number(gpu, "used"));
	return *result == 0x02000028 ? OK : 25;
}

int nvmlDeviceGetClockInfo(struct gpu *gpu, unsigned type, void *result)
{
	ENTER(gpu);
	return put32(result, 0, type == 2 ? 2619 : number(gpu, "mhz"));
}

int nvmlDeviceGetMaxClockInfo(struct gpu *gpu, unsigned type, void *result)
{
	ENTER(gpu);
	return put32(result, 0, type == 2 ? 2619 : 1980);
}

int nvmlDeviceGetTemperature(struct gpu *gpu, unsigned sensor, void *result)
{
	ENTER(gpu);
	return sensor ? UNSUPPORTED : put32(result, 0, number(gpu, "celsius"));
}

int nvmlDeviceGetFieldValues(struct gpu *gpu, int count, uint32_t *field)
{
	ENTER(gpu);
	for (; count--; field += 10) {
		bool is_bytes = *field == 197 || *field == 198;

		put32(field, 24, is_bytes ? 3 : 1);
		put32(field, 28,
		      is_bytes	     ? number(gpu, "bytes_status")
		      : *field == 94 ? OK
				     : UNSUPPORTED);
		put64(field, 32, -1);
		if (is_bytes)
			put64(field, 32,
			      (uint32_t)since_boot(number(gpu, *field == 197 ? "tx" : "rx")));
		else
			put32(field, 32, number(gpu, "replays"));
	}
	return OK;
}

int nvmlDeviceGetMigMode(struct gpu *gpu, void *current, void *pending)
{
	ENTER(gpu);
	put32(pending, 0, 0);
	return put32(current, 0, number(gpu, "mig"));
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct gpu *gpu, unsigned index, struct gpu **handle)
{
	*handle = gpu + 1;
	return index == 2 ? OK : NOT_FOUND;
}

static int list(struct gpu *gpu, int mask, size_t size, unsigned *count, char *records)
{
	const struct line *line = find(gpu, "processes");
	unsigned room = *count;

	if (number(gpu, "mig") && !gpu->is_mig_device)
		return DENIED;
	*count = 0;
	for (const int64_t *p = line->numbers; p < line->numbers + line->count;
	     p += PROCESS_NUMBERS) {
		if (!(p[2] & mask) || ++*count > room)
			continue;
		memset(records, 0xff, size);
		put32(records, 0, p[0]);
		put64(records, 8, p[1]);
		records += size;
	}
	return *count > room ? TOO_SMALL : OK;
}

#define LIST(name, mask, size)                                    \
	int name(struct gpu *gpu, unsigned *count, char *records) \
	{                                                         \
		ENTER(gpu);                                       \
		return list(gpu, mask, size, count, records);     \
	}

LIST(nvmlDeviceGetComputeRunningProcesses_v2, 1, 24)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, 2, 24)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, 4, 24)
LIST(nvmlDeviceGetComputeRunningProcesses_v3, 1, number(gpu, "record_size") ?: 24)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, 2, number(gpu, "record_size") ?: 24)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, 4, number(gpu, "record_size") ?: 24)

/* The driver takes a sample every 1/6 s, and leaves out the processes that were idle. */
int nvmlDeviceGetProcessUtilization(struct gpu *gpu, char *records, unsigned *count,
				    unsigned long long since_us)
{
	const struct line *line;
	unsigned room = *count;
	struct timespec now;
	int64_t sample_us;

	ENTER(gpu);
	if (number(gpu, "mig"))
		return UNSUPPORTED;
	clock_gettime(CLOCK_REALTIME, &now);
	sample_us = now.tv_sec * INT64_C(1000000) + now.tv_nsec / 166667000 * 166667;
	line = find(gpu, "processes");
	*count = 0;
	for (const int64_t *p = line->numbers; p < line->numbers + line->count;
	     p += PROCESS_NUMBERS) {
		if ((!p[3] && !p[4]) || sample_us <= (int64_t)since_us || ++*count > room)
			continue;
		memset(records, 0, 32);
		put32(records, 0, p[0]);
		put64(records, 8, sample_us);
		put32(records, 16, p[3]);
		put32(records, 28, p[4]);
		records += 32;
	}
	*count += *count ? number(gpu, "unwritten") : 0;
	return *count > room ? TOO_SMALL : *count || number(gpu, "empty_is_ok") ? OK : NOT_FOUND;
}
