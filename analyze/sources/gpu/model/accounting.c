#include "analyze/sources/gpu/model/accounting.h"

#include "analyze/sources/gpu/model/problems.h"
#include "format/gpu/process.h"

void settle_start(struct gpu *gpu, struct client *client)
{
	int64_t interval_ns = gpu->import->interval_ns, age_ns;

	client->settled_ns = gpu->now_ns;
	client->settled_read_ns = client->read_ns;
	client->opened_ns = UNKNOWN;
	if (!client->has_counted)
		return;
	/* The next reading is taken as the device resumes, and its work is placed after that. */
	if (client->device->suspended) {
		client->settled_read_ns = gpu->now_ns;
		return;
	}
	/* A carried reading can be older than its frame. Find the sample that it belonged to. */
	age_ns = MAX(gpu->now_ns - client->read_ns, 0);
	if (interval_ns > 0)
		age_ns = (age_ns + interval_ns - 1) / interval_ns * interval_ns;
	client->settled_ns -= age_ns;
}

/* Start times are rounded down, so one that seems a moment too early is given the benefit. */
static bool may_be_credited(const struct client *client)
{
	return client->is_new && client->oldest_start_ns > -PROCESS_TICK_NS;
}

static bool needs_rate(const struct client *client)
{
	bool with_opening = client->opened_ns != UNKNOWN && may_be_credited(client);
	const struct series *series;

	if (client->device->tick_rate.hz || client->ticks.ticks == UNKNOWN)
		return false;
	named_each(series, &client->series)
		if (gpu_series_needs_rate(series, with_opening))
			return true;
	return false;
}

/* Credits a first reading that cannot be older than the recording, widening @when if need be. */
static bool credit_opening(const struct gpu *gpu, struct client *client, struct work *when)
{
	int64_t needed_ns = 0, start_ns = MAX(client->oldest_start_ns, 0);
	int64_t opened_ns = MIN(client->read_ns, client->settled_read_ns);
	struct series *series;

	if (!may_be_credited(client))
		return false;
	named_each(series, &client->series)
		needed_ns = MAX(needed_ns, gpu_series_opening_ns(series));
	if (needed_ns > opened_ns - client->oldest_start_ns)
		return false;
	if (needed_ns > opened_ns - when->from_ns) {
		int64_t at = MAX(start_ns, gpu->timeline.stretches[0].from_ns);
		struct stretch first;

		/* It was found late. Work that may lie in a gap or before a cut is not ours. */
		if (start_ns < gpu->unbroken_ns || needed_ns > opened_ns - at + PROCESS_TICK_NS)
			return false;
		if (timeline_next(&gpu->timeline, &at, when->to_ns, &first))
			when->from_ns = MIN(when->from_ns, first.from_ns);
	}
	named_each(series, &client->series)
		gpu_series_credit(series);
	return true;
}

static void lose(struct gpu *gpu, struct client *client, const struct work *when)
{
	struct series *series;

	named_each(series, &client->series)
		gpu_series_lose(gpu, series, when);
}

/* Whether it was seen only once, which gives no rate, and had worked by then. */
static bool worked_unmeasured(const struct client *client)
{
	const struct series *series;

	if (client->holder_count || client->first_ns != client->last_ns ||
	    (client->measured_ns != UNKNOWN && client->measured_ns < client->settled_ns))
		return false;
	named_each(series, &client->series)
		if (gpu_series_opening_ns(series))
			return true;
	return false;
}

/* Deals with the time up to a first reading. Returns whether there is work to place in @when. */
static bool settle_opening(struct gpu *gpu, struct client *client, struct work *when)
{
	/* It was read in the interval in which it was found, so no time has passed unread. */
	bool just_found = client->is_new && (client->opened_ns == client->first_ns ||
					     when->from_ns == gpu->sample_ns);

	if (credit_opening(gpu, client, when) ||
	    (just_found && client->opened_ns < gpu->now_ns && !worked_unmeasured(client))) {
		/* The client was not there for the start of that time, which is part of its rate.
		 */
		when->elapsed_ns = client->read_ns - when->from_ns;
		return true;
	}
	if (just_found) {
		client->lone_from_ns = when->from_ns;
		client->lone_to_ns = when->from_ns = when->to_ns;
	} else {
		lose(gpu, client, when);
	}
	return false;
}

static void place(struct gpu *gpu, struct client *client, struct work *when)
{
	int64_t block_ns = gpu->timeline.stretches[gpu->timeline.count - 1].block_ns;
	struct series *series;
	bool all_steady = true;

	if (client->steady_block_ns == block_ns)
		return;
	if (when->elapsed_ns <= 0 || !client->holder_count)
		when->elapsed_ns = MAX(when->elapsed_ns, when->to_ns - when->from_ns);
	named_each(series, &client->series) {
		struct usage *usage = &series->usage;

		if (series->values[FDINFO_CURFREQ] != UNKNOWN)
			usage->engine->clock.hz = series->values[FDINFO_CURFREQ];
		if (!series->steady || usage->block_ns != block_ns)
			gpu_series_settle(gpu, series, when);
		all_steady &= series->steady && series->values[FDINFO_CURFREQ] == UNKNOWN;
	}
	client->steady_block_ns = all_steady ? block_ns : UNKNOWN;
}

void settle_client(struct gpu *gpu, struct client *client)
{
	struct work when = { client->settled_ns, gpu->now_ns,
			     client->read_ns - client->settled_read_ns };

	if (client->opened_ns != UNKNOWN && needs_rate(client))
		return;
	if (client->opened_ns == UNKNOWN || settle_opening(gpu, client, &when))
		place(gpu, client, &when);
	if (client->measured_ns == UNKNOWN)
		client->measured_ns = MAX(when.from_ns, gpu->unbroken_ns);
	client->settled_ns = gpu->now_ns;
	client->settled_read_ns = client->read_ns;
	client->opened_ns = UNKNOWN;
	client->is_new = false;
}

/* Whether the device went to sleep as soon as the client's last read allowed, and stayed so. */
static bool slept_since_read(const struct gpu *gpu, const struct client *client)
{
	const struct device *device = client->device;

	return client->has_counted && client->opened_ns == UNKNOWN && device->suspended &&
	       !needs_rate(client) && is_prompt_sleep(gpu, device->status_ns - client->read_ns);
}

static void lose_lone_interval(struct gpu *gpu, struct client *client)
{
	struct work when = { client->lone_from_ns, client->lone_to_ns };
	struct series *series;

	if (when.from_ns == when.to_ns) {
		explain_unread(gpu, client, client->first_ns, client->last_ns);
		return;
	}
	named_each(series, &client->series)
		gpu_series_lose_past(gpu, series, &when);
}

void settle_rest(struct gpu *gpu, struct client *client)
{
	bool has_left = client->left_ns != UNKNOWN;
	struct work when = { client->settled_ns, has_left ? client->left_ns : gpu->sample_ns };
	struct series *series;

	when.elapsed_ns = when.to_ns - when.from_ns;
	if (when.elapsed_ns > 0 && !has_left && slept_since_read(gpu, client)) {
		named_each(series, &client->series)
			gpu_series_settle(gpu, series, &when);
		client->settled_ns = when.to_ns;
	} else if (when.elapsed_ns > 0) {
		lose(gpu, client, &when);
		if (has_left)
			explain_unread_exit(gpu, client);
	}
	if (worked_unmeasured(client))
		lose_lone_interval(gpu, client);
	named_each(series, &client->series)
		gpu_series_flush(gpu, series);
}
