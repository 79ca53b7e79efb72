#include "analyze/sources/gpu/model/miscounts.h"

#include "analyze/replay/run.h"
#include "analyze/sources/gpu/model/engine_counters.h"
#include "format/gpu/kernel.h"

/* The driver cancels a job of over 5 s, unless it is a compute program's. */
#define STANDSTILL_LEAST_NS (10 * NS_PER_S)
/* Cycles and time are not read at the same instant, and a clock can be a little off. */
#define CYCLES_SLACK 1.25
#define CYCLES_SLACK_NS (10 * NS_PER_MS)

/* Whether the engine counted more cycles than its highest clock allows in its busy time. */
static bool cycles_outran_time(const struct engine_counters *counters)
{
	int64_t cycles = counters->busy[COUNTER_CYCLES].rise_of_value;
	int64_t ns = counters->busy[COUNTER_NS].rise_of_value;
	int64_t highest_hz = counters->values[FDINFO_MAXFREQ];

	return cycles > 0 && highest_hz > 0 &&
	       (double)cycles * 1e9 / (double)highest_hz >
		       CYCLES_SLACK * (double)ns + (double)CYCLES_SLACK_NS;
}

static bool some_counter_restarted(const struct account *account)
{
	const struct engine_counters *counters;

	named_each(counters, &account->engines)
		if (counters->busy[COUNTER_NS].was_reset ||
		    counters->busy[COUNTER_CYCLES].was_reset)
			return true;
	return false;
}

/*
 * A busy time that restarts or wraps, and passes its old value by the next reading, seems only to
 * have risen less. That is possible only if its whole value fits in the time between the readings.
 * We take it to have happened if the client's other counters agree.
 */
static void find_hidden_restarts(struct account *account)
{
	double elapsed_ns = (double)(account->read_ns - account->accounted_read_ns);
	struct engine_counters *counters;

	named_each(counters, &account->engines) {
		struct busy_counter *ns = &counters->busy[COUNTER_NS];

		if (ns->rise_of_value >= 0 && ns->value > ns->rise_of_value &&
		    (double)ns->value <= elapsed_ns * (double)counters->capacity &&
		    (cycles_outran_time(counters) ||
		     (ns->rise_of_value && some_counter_restarted(account))))
			busy_counter_restart(ns);
	}
}

static bool hides_running_job(const struct gpu *gpu, const struct account *account)
{
	int kernel = kernel_version(run_kernel_file(gpu->import->run, "osrelease"));

	return kernel < account->quirks->counts_running_job_since;
}

/* Any reading of xe has changed, since it holds the time. */
static void follow_standstill(struct gpu *gpu, const struct gpu_client *client,
			      struct standstill *standstill)
{
	const struct account *account = &client->account;
	bool has_job = gpu_levels_show_job(&client->levels);
	int64_t since_ns = MAX(standstill->since_ns,
			       MAX(account->device->status_changed_ns, gpu->unbroken_since_ns));

	if (standstill->is_on && has_job && standstill->work == account->work_so_far) {
		if (gpu->now_ns - since_ns >= STANDSTILL_LEAST_NS &&
		    hides_running_job(gpu, account))
			gpu_problem_standstill(gpu, account, since_ns, gpu->now_ns);
		return;
	}
	*standstill = (struct standstill){ has_job, gpu->now_ns, account->work_so_far };
}

static int64_t key_bytes(const struct gpu_levels *levels, const char *name)
{
	const struct other_key *key = named_find(&levels->keys, span_of(name));
	struct fdinfo_field field;

	if (!key || !fdinfo_parse_line(buffer_span(&key->line), &field) || !field.valid)
		return UNKNOWN;
	return field.value;
}

static void correct_total_memory(struct gpu_levels *levels, const char *const parts[2])
{
	struct memory_region *region = named_find(&levels->regions, span_of("memory"));
	int64_t first = key_bytes(levels, parts[0]), second = key_bytes(levels, parts[1]);

	if (region && first >= 0 && second >= 0 && first <= INT64_MAX - second)
		region->values[0] = first + second;
}

void miscounts_check(struct gpu *gpu, struct gpu_client *client, struct standstill *standstill)
{
	const struct driver_quirks *quirks = client->account.quirks;

	if (client->account.state == ACCOUNT_COUNTING)
		find_hidden_restarts(&client->account);
	if (quirks->counts_running_job_since)
		follow_standstill(gpu, client, standstill);
	if (quirks->total_memory_parts[0] && client->levels.changed)
		correct_total_memory(&client->levels, quirks->total_memory_parts);
}
