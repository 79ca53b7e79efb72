#include "analyze/sources/gpu/model/accounting.h"

#include "analyze/sources/gpu/model/loose_ends.h"
#include "format/gpu/process.h"

void accounting_init(struct gpu *gpu, struct account *account, struct gpu_device *device)
{
	*account = (struct account){
		.id = gpu_id(gpu, ++gpu->clients_made),
		.device = device,
		.quirks = driver_quirks_find(span_of("")),
		.state = gpu->starting ? ACCOUNT_UNREAD : ACCOUNT_NEW_UNREAD,
		.presence = ACCOUNT_RELEASED,
		.first_ns = gpu->now_ns,
		.last_ns = gpu->now_ns,
		.oldest_start_ns = INT64_MAX,
		.read_ns = UNKNOWN,
		.read_frame_ns = UNKNOWN,
		.ticks = { UNKNOWN },
		.accounted_ns = gpu->starting ? gpu->now_ns : gpu->sample_ns,
		.measured_from_ns = UNKNOWN,
		.has_job_since_ns = UNKNOWN,
		.steady_block_ns = UNKNOWN,
	};
}

void accounting_free(struct account *account)
{
	named_free(&account->engines, engine_counters_release);
	free(account->driver);
}

void accounting_set_driver(struct account *account, struct span driver)
{
	if (!driver.size)
		return;
	gpu_update_text(&account->driver, driver);
	account->quirks = driver_quirks_find(span_of(account->driver));
}

void accounting_seen_before(const struct gpu *gpu, struct account *account, int64_t id)
{
	assert(account_is_unread(account));
	account->id = id;
	/* It may have waited unread for a long time, for part of which @id has rows already. */
	account->accounted_ns = MAX(account->accounted_ns, gpu->sample_ns);
	account->state = ACCOUNT_UNREAD;
}

void accounting_hold(struct account *account, int64_t since_ns, int64_t process_start_ns)
{
	account->presence = ACCOUNT_HELD;
	account->first_ns = MIN(account->first_ns, since_ns);
	account->oldest_start_ns = MIN(account->oldest_start_ns, process_start_ns);
}

void accounting_release(struct account *account, int64_t time_ns)
{
	assert(account->presence == ACCOUNT_HELD);
	account->presence = ACCOUNT_RELEASED;
	account->released_ns = time_ns;
}

void accounting_clear_values(struct account *account)
{
	struct engine_counters *counters;

	account->steady_block_ns = UNKNOWN;
	named_each(counters, &account->engines)
		engine_counters_clear_values(counters);
}

static void learn_tick_rate(const struct gpu *gpu, struct account *account, int64_t ticks)
{
	struct tick_reading now = { ticks, account->read_ns };
	struct gpu_device *device = account->device;

	if (ticks == account->ticks.ticks && now.time_ns == account->ticks.time_ns)
		return;
	if (account->ticks.ticks != UNKNOWN && !device->suspended &&
	    device->status_changed_ns <= account->ticks.time_ns)
		ticks_learn(&device->tick_rate, account->ticks, now,
			    gpu->import->interval_ns / 100);
	account->ticks = now;
}

void accounting_read(struct gpu *gpu, struct account *account, int64_t time_ns)
{
	/*
	 * The recorder reads a new client through each of its holders in turn, so one frame can
	 * hold several first readings. The highest values count. But a carried frame repeats old
	 * readings (see struct step), and of those the newest counts.
	 */
	bool is_another_first = account_has_first_reading(account) &&
				account->first_reading_frame_ns == gpu->now_ns;
	bool is_first = account_is_unread(account) || is_another_first;
	struct engine_counters *counters;
	int64_t ticks = UNKNOWN;
	double shown = 0;

	assert(account->presence == ACCOUNT_HELD);
	account->read_ns = time_ns;
	account->read_frame_ns = gpu->now_ns;
	if (is_first) {
		account->state =
			account_is_new(account) ? ACCOUNT_NEW_FIRST_READING : ACCOUNT_FIRST_READING;
		account->first_reading_frame_ns = gpu->now_ns;
		account->accounted_read_ns = time_ns;
		account->ticks.ticks = UNKNOWN;
	}
	named_each(counters, &account->engines) {
		if (is_first)
			engine_counters_start(counters, is_another_first && !gpu->step->carried);
		else
			account->work_so_far += engine_counters_read(counters, time_ns);
		if (is_first)
			shown += (double)MAX(
				counters->first_reading[counters->first_reading[COUNTER_NS] ==
									UNKNOWN
								? COUNTER_CYCLES
								: COUNTER_NS],
				0);
		if (ticks == UNKNOWN)
			ticks = counters->values[FDINFO_TOTAL_CYCLES];
	}
	if (is_first && account->work_so_far == account->work_at_first)
		account->work_at_first = MAX(shown, account->work_so_far);
	account->work_so_far = MAX(account->work_so_far, shown);
	if (ticks != UNKNOWN)
		learn_tick_rate(gpu, account, ticks);
}

void accounting_note_job(const struct gpu *gpu, struct account *account, bool has_job)
{
	if (!has_job)
		account->has_job_since_ns = UNKNOWN;
	else if (account->has_job_since_ns == UNKNOWN)
		account->has_job_since_ns = gpu->sample_ns;
}

/* The present sample closes no interval, so a reading in it is only a starting point. */
static void set_starting_point(struct gpu *gpu, struct account *account)
{
	int64_t interval_ns = gpu->import->interval_ns, age_ns;

	assert(account->state == ACCOUNT_UNREAD || account->state == ACCOUNT_FIRST_READING);
	account->accounted_ns = gpu->now_ns;
	account->accounted_read_ns = account->read_ns;
	if (account->state == ACCOUNT_UNREAD)
		return;
	account->state = ACCOUNT_COUNTING;
	/* The next reading will come as the device resumes, and its work belongs after now. */
	if (account->device->suspended) {
		account->accounted_read_ns = gpu->now_ns;
		return;
	}
	/*
	 * At the start of a cut, the reading can be older than its frame. The next rise then covers
	 * the time since the sample that took the reading, so go back to that sample.
	 */
	age_ns = MAX(gpu->now_ns - account->read_ns, 0);
	if (interval_ns > 0)
		age_ns = (age_ns + interval_ns - 1) / interval_ns * interval_ns;
	account->accounted_ns -= age_ns;
}

/*
 * Whether all of the client's holders started during the run. The kernel rounds start times down,
 * so a process that seems to have started less than one tick too early counts as well.
 */
static bool may_credit_first_reading(const struct account *account)
{
	return account->state == ACCOUNT_NEW_FIRST_READING &&
	       account->oldest_start_ns > -PROCESS_TICK_NS;
}

/* Whether the client has cycles to account for that cannot be turned into time yet. */
static bool needs_tick_rate(const struct account *account)
{
	const struct engine_counters *counters;

	if (account->device->tick_rate.hz || account->ticks.ticks == UNKNOWN)
		return false;
	named_each(counters, &account->engines)
		if (engine_counters_need_tick_rate(counters, may_credit_first_reading(account)))
			return true;
	return false;
}

/* The least time in which the work in the client's first reading can have been done. */
static int64_t first_reading_ns(const struct account *account)
{
	const struct engine_counters *counters;
	int64_t ns = 0;

	named_each(counters, &account->engines)
		ns = MAX(ns, engine_counters_first_reading_ns(counters));
	return ns;
}

/*
 * Credits the first reading, if all of it can be work of this run, and returns whether it did.
 * Moves the start of @period back if the work is too much to have been done in it.
 */
static bool credit_first_reading(const struct gpu *gpu, struct account *account,
				 struct work_period *period)
{
	int64_t needed_ns = first_reading_ns(account), start_ns = MAX(account->oldest_start_ns, 0);
	int64_t first_read_ns = MIN(account->read_ns, account->accounted_read_ns);
	struct engine_counters *counters;

	if (!may_credit_first_reading(account))
		return false;
	if (needed_ns > first_read_ns - account->oldest_start_ns)
		return false;
	if (needed_ns > first_read_ns - period->from_ns) {
		int64_t at = MAX(start_ns, sample_history_oldest(&gpu->history)->from_ns);
		struct interval_group first;

		/* It was found late. Do not credit work that may lie in a gap or before a cut. */
		if (start_ns < gpu->unbroken_since_ns ||
		    needed_ns > first_read_ns - at + PROCESS_TICK_NS)
			return false;
		if (sample_history_next(&gpu->history, &at, period->to_ns, &first))
			period->from_ns = MIN(period->from_ns, first.from_ns);
	}
	named_each(counters, &account->engines)
		engine_counters_credit_first_reading(counters);
	return true;
}

static void mark_period_unread(struct gpu *gpu, struct account *account,
			       const struct work_period *period)
{
	struct engine_counters *counters;

	named_each(counters, &account->engines)
		engine_counters_mark_unread(gpu, counters, period);
}

/* Whether the client is gone after a single reading, which showed work that nothing counted. */
static bool has_unmeasured_work(const struct account *account)
{
	if (account->presence == ACCOUNT_HELD || account->first_ns != account->last_ns ||
	    (account->measured_from_ns != UNKNOWN &&
	     account->measured_from_ns < account->accounted_ns))
		return false;
	return first_reading_ns(account);
}

/*
 * Accounts for a @period that holds the client's first reading. Returns true if the counters now
 * hold the work of that period, which the caller must assign to it.
 */
static bool account_for_first_reading(struct gpu *gpu, struct account *account,
				      struct work_period *period)
{
	/* The client was read in the interval that found it, so it was never held and unread. */
	bool just_found = account->state == ACCOUNT_NEW_FIRST_READING &&
			  (account->first_reading_frame_ns == account->first_ns ||
			   period->from_ns == gpu->sample_ns);
	/* The first reading came between two samples, so later readings can cover the rest. */
	bool read_before_sample = account->first_reading_frame_ns < gpu->now_ns;
	bool credited = credit_first_reading(gpu, account, period);

	if (just_found && !credited) {
		int64_t until_ns = MIN(account->accounted_read_ns, account->first_reading_frame_ns);

		account->uncredited_until_ns = until_ns;
		account->uncredited_ns =
			MIN(first_reading_ns(account), until_ns - gpu->unbroken_since_ns);
	}
	if (credited || (just_found && read_before_sample && !has_unmeasured_work(account))) {
		/* Utilization is over the whole period, also the part before the client existed. */
		period->elapsed_ns = account->read_ns - period->from_ns;
		return true;
	}
	if (just_found) {
		/* The client's rows start after this period, unless no second reading comes. */
		account->single_read_from_ns = period->from_ns;
		account->single_read_to_ns = period->from_ns = period->to_ns;
	} else {
		mark_period_unread(gpu, account, period);
	}
	return false;
}

/* Assigns the rise of each engine's counters to @period. */
static void assign_work(struct gpu *gpu, struct account *account, struct work_period *period)
{
	int64_t block_ns = sample_history_newest(&gpu->history)->block_ns;
	struct engine_counters *counters;
	bool all_steady = true;

	if (account->steady_block_ns == block_ns)
		return;
	if (period->elapsed_ns <= 0 || account->presence != ACCOUNT_HELD)
		period->elapsed_ns = MAX(period->elapsed_ns, period->to_ns - period->from_ns);
	named_each(counters, &account->engines) {
		int64_t clock_hz = counters->values[FDINFO_CURFREQ];

		if (clock_hz != UNKNOWN)
			counters->usage.engine->clock.hz = clock_hz;
		if (!counters->steady || counters->usage.block_ns != block_ns)
			engine_counters_assign(gpu, counters, period);
		all_steady &= counters->steady && clock_hz == UNKNOWN;
	}
	account->steady_block_ns = all_steady ? block_ns : UNKNOWN;
}

/* Accounts for all intervals up to the present sample, by the client's latest reading. */
static void account_for_intervals(struct gpu *gpu, struct account *account)
{
	struct work_period period = { account->accounted_ns, gpu->now_ns,
				      account->read_ns - account->accounted_read_ns };

	assert(!gpu->starting && !account_is_unread(account));
	if (account_has_first_reading(account) && needs_tick_rate(account))
		return;
	if (account->state == ACCOUNT_COUNTING || account_for_first_reading(gpu, account, &period))
		assign_work(gpu, account, &period);
	if (account->measured_from_ns == UNKNOWN)
		account->measured_from_ns = MAX(period.from_ns, gpu->unbroken_since_ns);
	account->accounted_ns = gpu->now_ns;
	account->accounted_read_ns = account->read_ns;
	account->state = ACCOUNT_COUNTING;
}

static void become_absent(struct gpu *gpu, struct account *account)
{
	if (account->read_frame_ns > account->accounted_ns && !gpu->starting)
		account_for_intervals(gpu, account);
	account->presence = ACCOUNT_ABSENT;
	account->left_ns = MAX(account->accounted_ns, gpu->starting ? UNKNOWN : gpu->sample_ns);
	if (account->measured_from_ns == UNKNOWN && account->accounted_ns == account->left_ns) {
		account->single_read_from_ns = account->left_ns;
		account->single_read_to_ns = gpu->now_ns;
	}
}

void accounting_end_sample(struct gpu *gpu, struct account *account)
{
	assert(account->presence != ACCOUNT_ABSENT);
	if (account->presence == ACCOUNT_RELEASED)
		become_absent(gpu, account);
	else if (gpu->starting)
		set_starting_point(gpu, account);
	else if (account->read_frame_ns == gpu->now_ns)
		account_for_intervals(gpu, account);
}

/* Whether the device suspended as soon as the client's last read allowed, and still is. */
static bool slept_since_last_read(const struct gpu *gpu, const struct account *account)
{
	const struct gpu_device *device = account->device;

	return account->state == ACCOUNT_COUNTING && device->suspended &&
	       !needs_tick_rate(account) &&
	       gpu_slept_promptly(gpu, device->status_changed_ns - account->read_ns);
}

static void mark_single_read_unknown(struct gpu *gpu, struct account *account)
{
	struct work_period period = { account->single_read_from_ns, account->single_read_to_ns };
	struct engine_counters *counters;

	if (period.from_ns == period.to_ns) {
		gpu_problem_unread(gpu, account, account->first_ns, account->last_ns);
		return;
	}
	named_each(counters, &account->engines)
		engine_counters_mark_past_unread(gpu, counters, &period);
}

void accounting_finish(struct gpu *gpu, struct account *account)
{
	bool is_absent = account->presence == ACCOUNT_ABSENT, is_glimpse;
	struct work_period rest = { account->accounted_ns,
				    is_absent ? account->left_ns : gpu->sample_ns };
	struct engine_counters *counters;

	rest.elapsed_ns = rest.to_ns - rest.from_ns;
	if (rest.elapsed_ns > 0 && !is_absent && slept_since_last_read(gpu, account)) {
		named_each(counters, &account->engines)
			engine_counters_assign(gpu, counters, &rest);
		account->accounted_ns = rest.to_ns;
	} else if (rest.elapsed_ns > 0) {
		mark_period_unread(gpu, account, &rest);
		/* A client that was never read, to let its device sleep, has shown no engine. */
		if (is_absent &&
		    (named_count(&account->engines) || account->quirks->read_wakes_device))
			gpu_problem_unread(gpu, account, MAX(rest.from_ns, gpu->unbroken_since_ns),
					   rest.to_ns);
	}
	is_glimpse = has_unmeasured_work(account);
	if (is_glimpse)
		mark_single_read_unknown(gpu, account);
	named_each(counters, &account->engines)
		engine_counters_flush(gpu, counters);
	if (!is_glimpse && account->state == ACCOUNT_COUNTING)
		loose_ends_mark(gpu, account, MAX(rest.from_ns, rest.to_ns));
	account->uncredited_ns = 0;
}

void accounting_gap(struct gpu *gpu, struct account *account)
{
	assert(account->presence == ACCOUNT_HELD);
	accounting_finish(gpu, account);
	account->state = ACCOUNT_UNREAD;
	account->accounted_ns = gpu->now_ns;
	account->read_ns = account->read_frame_ns = account->ticks.ticks = UNKNOWN;
}

int64_t accounting_pending_since_ns(const struct account *account)
{
	const struct engine_counters *counters;
	int64_t ns = account->accounted_ns;

	named_each(counters, &account->engines)
		ns = MIN(ns, engine_counters_waiting_since_ns(counters));
	return ns;
}
