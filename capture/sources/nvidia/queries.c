#include "capture/sources/nvidia/nvidia.h"

/* A call whose result is one 32-bit number. */
struct number_query {
	const char *name;
	enum nvml_function function;
	int which; /* its argument, or -1 if it takes none */
};

static const struct number_query gauges[] = {
	{ "sm_clock", CALL_CLOCK, NVML_SM_CLOCK },
	{ "temperature", CALL_TEMPERATURE, NVML_CORE_TEMPERATURE },
};

static const struct number_query slow_numbers[] = {
	{ "memory_clock", CALL_CLOCK, NVML_MEMORY_CLOCK },
	{ "max_sm_clock", CALL_MAX_CLOCK, NVML_SM_CLOCK },
	{ "power_limit", CALL_POWER_LIMIT, -1 },
};

struct answer_name answer_name(const struct nvidia_gpu *gpu, const char *call)
{
	struct answer_name name;

	/* Every poll needs a name, and snprintf() would be a large part of its cost. */
	stpcpy(stpcpy(stpcpy(stpcpy(name.text, NVIDIA_GPUS), gpu->name.text), "/"), call);
	return name;
}

void answer_begin(struct nvidia *nvidia, int status)
{
	buffer_clear(&nvidia->words);
	words_add(&nvidia->words, (unsigned)status);
}

static struct span answer_data(struct nvidia *nvidia)
{
	struct span data = buffer_span(&nvidia->words);

	if (nvidia->words.failed)
		nvidia->source->error = -ENOMEM;
	/* A call that failed has no result. */
	if (words_get(data, 0) != NVML_OK)
		data.size = 8;
	return data;
}

void answer_record(struct nvidia *nvidia, const struct nvidia_gpu *gpu, const char *call,
		   bool always)
{
	struct answer_name name = answer_name(gpu, call);

	if (always)
		source_put(nvidia->source, RECORD_COUNTS, name.text, answer_data(nvidia));
	else
		source_update(nvidia->source, RECORD_COUNTS, name.text, answer_data(nvidia));
}

static void read_number(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
			const struct number_query *query)
{
	uint32_t number = 0;

	answer_begin(nvidia, query->which < 0 ? nvml_get(query->function, gpu->handle, &number)
					      : nvml_get_nth(query->function, gpu->handle,
							     query->which, &number));
	words_add(&nvidia->words, number);
	answer_record(nvidia, gpu, query->name, false);
}

void nvidia_read_gauges(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	struct nvml_utilization utilization = { 0 };
	uint64_t reasons = 0;
	int status = nvml_get(CALL_UTILIZATION, gpu->handle, &utilization);

	gpu->in_use |= status == NVML_OK && utilization.gpu;
	answer_begin(nvidia, status);
	words_add(&nvidia->words, utilization.gpu);
	words_add(&nvidia->words, utilization.memory);
	answer_record(nvidia, gpu, "utilization", false);

	status = nvml_get(CALL_REASONS, gpu->handle, &reasons);
	if (status == NVML_NO_FUNCTION)
		status = nvml_get(CALL_OLD_REASONS, gpu->handle, &reasons);
	answer_begin(nvidia, status);
	words_add(&nvidia->words, reasons);
	answer_record(nvidia, gpu, "reasons", false);

	for (size_t i = 0; i < COUNT_OF(gauges); i++)
		read_number(nvidia, gpu, &gauges[i]);
}

/* Begins an answer with the fields' values, or with the first status that is a failure. */
static int read_fields(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
		       struct nvml_field *fields, unsigned count)
{
	int status = nvml_get_nth(CALL_FIELDS, gpu->handle, count, fields);

	for (unsigned i = 0; i < count && status == NVML_OK; i++) {
		status = (int)fields[i].status;
		if (status == NVML_OK &&
		    (fields[i].type < NVML_AS_U32 || fields[i].type > NVML_AS_I32))
			status = NVML_UNSUPPORTED;
	}
	answer_begin(nvidia, status);
	for (const struct nvml_field *field = fields; field < fields + count; field++)
		if (field->type == NVML_AS_U32 || field->type == NVML_AS_I32)
			words_add(&nvidia->words, field->value.u32);
		else
			words_add(&nvidia->words, field->type == NVML_AS_ULONG ? field->value.ulong
									       : field->value.u64);
	return status;
}

/*
 * Every poll is recorded, with its exact time and length, since only those can show that no wrap
 * was missed.
 */
void nvidia_poll_bytes(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	struct nvml_field fields[] = { { NVML_FIELD_SENT_BYTES }, { NVML_FIELD_RECEIVED_BYTES } };
	struct source *source = nvidia->source;
	int64_t began_ns = now_ns();

	gpu->counts_bytes = read_fields(nvidia, gpu, fields, COUNT_OF(fields)) == NVML_OK;
	gpu->polled_ns = now_ns();
	words_add(&nvidia->words, (gpu->polled_ns - began_ns + NS_PER_US - 1) / NS_PER_US);
	source_put_at(source, RECORD_COUNTS, answer_name(gpu, "pcie_bytes").text,
		      answer_data(nvidia), gpu->polled_ns - source->start_ns);
}

/* Only version 2 keeps the driver's reserved memory out of what is used. */
static void read_memory(struct nvidia *nvidia, const struct nvidia_gpu *gpu)
{
	struct nvml_memory_2 memory = { NVML_MEMORY_VERSION_2 };
	struct nvml_memory old = { 0 };
	int status = nvml_get(CALL_MEMORY_2, gpu->handle, &memory);

	if (status != NVML_OK) {
		status = nvml_get(CALL_MEMORY, gpu->handle, &old);
		memory = (struct nvml_memory_2){ .total = old.total, .used = old.used };
	}
	answer_begin(nvidia, status);
	words_add(&nvidia->words, memory.used);
	words_add(&nvidia->words, memory.total);
	answer_record(nvidia, gpu, "memory", false);
}

static void read_power(struct nvidia *nvidia, const struct nvidia_gpu *gpu)
{
	uint64_t millijoules = 0;
	int status = nvml_get(CALL_ENERGY, gpu->handle, &millijoules);

	answer_begin(nvidia, status);
	words_add(&nvidia->words, millijoules);
	answer_record(nvidia, gpu, "energy", status == NVML_OK);
	if (status == NVML_OK)
		source_gone(nvidia->source, answer_name(gpu, "power").text);
	else
		read_number(nvidia, gpu, &(struct number_query){ "power", CALL_POWER, -1 });
}

void nvidia_read_slow_figures(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	unsigned mig_mode = 0, pending_mode;

	read_power(nvidia, gpu);
	read_memory(nvidia, gpu);
	for (size_t i = 0; i < COUNT_OF(slow_numbers); i++)
		read_number(nvidia, gpu, &slow_numbers[i]);
	read_fields(nvidia, gpu, &(struct nvml_field){ NVML_FIELD_REPLAYS }, 1);
	answer_record(nvidia, gpu, "replays", false);

	answer_begin(nvidia, nvml_get_two(CALL_MIG_MODE, gpu->handle, &mig_mode, &pending_mode));
	words_add(&nvidia->words, mig_mode);
	answer_record(nvidia, gpu, "mig_mode", false);

	source_describe(nvidia->source, PCI_DEVICES "%s/current_link_speed", gpu->name.text);
	source_describe(nvidia->source, PCI_DEVICES "%s/current_link_width", gpu->name.text);
}
