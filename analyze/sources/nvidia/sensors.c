#include "analyze/sources/nvidia/nvidia.h"

#include <stdio.h>

/* One word of an answer, as a row of `sensors`. */
static const struct answer_sensor {
	const char *call;
	size_t word;
	const char *name, *unit;
	int64_t factor; /* what the word is multiplied by; if negative, divided by */
	bool never_0;	/* as for hwmon, a reading of 0 is no value */
} answer_sensors[] = {
	{ "utilization", 0, "gpu_busy_percent", "%", 1 },
	{ "utilization", 1, "mem_busy_percent", "%", 1 },
	{ "sm_clock", 0, "frequency", "Hz", 1000000, true },
	{ "max_sm_clock", 0, "max_frequency", "Hz", 1000000, true },
	{ "memory_clock", 0, "memory_frequency", "Hz", 1000000, true },
	{ "temperature", 0, "temperature1", "C", 1, true },
	{ "power", 0, "power1_average", "W", -1000, true },
	{ "power_limit", 0, "power1_cap", "W", -1000, true },
	{ "memory", 0, "vram_used", "bytes", 1 },
	{ "memory", 1, "vram_total", "bytes", 1 },
	{ "mig_mode", 0, "mig_mode", NULL, 1 },
};

/* A value whose type is 0 ends the sensor. */
static void set_sensor(struct nvidia *nvidia, const struct nvidia_gpu *gpu, const char *name,
		       const char *unit, struct value value)
{
	char key[64];

	snprintf(key, sizeof(key), "%s/%s", gpu->name, name);
	if (value.type)
		sensors_set(&nvidia->sensors, nvidia->import, key,
			    &(struct sensor_label){ gpu->name, name, unit }, nvidia->gpu.now_ns,
			    value);
	else
		sensors_drop(&nvidia->sensors, nvidia->import, key, nvidia->gpu.now_ns);
}

static struct value value_of(const struct answer_sensor *sensor, struct span words)
{
	uint64_t word = words_get(words, sensor->word);
	int64_t number;

	if (words_count(words) <= sensor->word || (!word && sensor->never_0) ||
	    __builtin_mul_overflow(word, MAX(sensor->factor, 1), &number))
		return (struct value){ 0 };
	return sensor->factor < 0 ? REAL((double)number / (double)-sensor->factor) : INT(number);
}

static void read_energy(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
			const struct record *record, struct span words)
{
	if (words_count(words))
		sensors_count(&nvidia->sensors, nvidia->import, record->name,
			      &(struct sensor_label){ gpu->name, "power1", "W" },
			      nvidia->gpu.now_ns, record->time_ns,
			      (double)words_get(words, 0) / 1000);
	else
		sensors_drop(&nvidia->sensors, nvidia->import, record->name, nvidia->gpu.now_ns);
}

static struct span text_of(const struct record *record)
{
	struct span text;

	if (record->kind != RECORD_NOTE || !span_field(record->data, "text", &text))
		return span_of("");
	return text;
}

void nvidia_read_sensor(struct nvidia *nvidia, struct nvidia_gpu *gpu, const char *call,
			const struct record *record)
{
	struct span words = { 0 };

	if (record->kind == RECORD_COUNTS)
		words = nvidia_parse_answer(record->data).words;
	for (size_t i = 0; i < COUNT_OF(answer_sensors); i++) {
		const struct answer_sensor *sensor = &answer_sensors[i];
		struct value value;

		if (strcmp(call, sensor->call) != 0)
			continue;
		value = value_of(sensor, words);
		set_sensor(nvidia, gpu, sensor->name, sensor->unit, value);
		if (!strcmp(call, "sm_clock"))
			gpu->hz = value.type ? value.integer : UNKNOWN;
	}
	if (!strcmp(call, "energy"))
		read_energy(nvidia, gpu, record, words);
	else if (!strcmp(call, "name"))
		gpu_update_text(&gpu->model, text_of(record));
	else if (!strcmp(call, "uuid"))
		gpu_update_text(&gpu->uuid, text_of(record));
	else if (!strcmp(call, "reasons"))
		gpu_throttling_set(&gpu->throttling, nvidia->import, nvidia->gpu.now_ns,
				   words_count(words) ? nvidia_throttle_reasons(words_get(words, 0))
						      : THROTTLE_UNKNOWN);
}

/* The video engines have a clock of their own, which is not recorded. */
void nvidia_store_clock(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t t_ns, int64_t hz)
{
	if (hz != gpu->stored_hz)
		db_run(nvidia->import->db,
		       "INSERT OR REPLACE INTO stored_gpu_clocks (recording, id, t_ns, hz)"
		       " VALUES (?, ?, ?, ?)",
		       INT(nvidia->import->recording), INT(gpu->engine_ids[ENGINE_SM]), INT(t_ns),
		       INT(hz));
	gpu->stored_hz = hz;
}
