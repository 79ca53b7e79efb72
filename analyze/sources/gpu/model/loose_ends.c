#include "analyze/sources/gpu/model/loose_ends.h"

/* A client counts as working for this long after an interval in which it worked. */
#define WORKING_NS (500 * NS_PER_MS)
/* Setting up a context can take a little GPU time. We do not report less than this. */
#define LEAST_UNCREDITED_NS NS_PER_MS
/* The recorder finds any client within this time. */
#define FOUND_WITHIN_NS (10 * NS_PER_S)
/* No model looks back further. */
#define LONGEST_JOB_NS NS_PER_MINUTE

static struct gpu_work unknown(const struct engine_counters *counters, int64_t from_ns,
			       int64_t to_ns, enum unknown_reason reason)
{
	return (struct gpu_work){ from_ns, to_ns, .capacity = counters->capacity,
				  .unknown_reason = reason };
}

static void mark_before_found(struct gpu *gpu, const struct engine_counters *counters)
{
	const struct account *account = counters->usage.account;
	int64_t until_ns = account->uncredited_until_ns;
	int64_t ns = MIN(account->uncredited_ns, engine_counters_first_reading_ns(counters));
	struct gpu_work work = unknown(counters, until_ns - MIN(ns, FOUND_WITHIN_NS), until_ns,
				       REASON_BEFORE_FOUND);

	if (ns >= LEAST_UNCREDITED_NS)
		usage_add_unknown(gpu, &counters->usage, &work);
}

/* Since when an uncounted job may have run on this engine, or UNKNOWN if nothing suggests one. */
static int64_t job_since_ns(const struct engine_counters *counters, int64_t client_worked_ns)
{
	const struct usage_writer *usage = &counters->usage;
	const struct account *account = usage->account;

	if (!account->quirks->credits_jobs_late)
		return UNKNOWN;
	if (account->read_ns - usage->worked_until_ns < usage->long_job_ns && usage->long_job_ns)
		return usage->worked_until_ns;
	return account->has_job_since_ns == UNKNOWN
		       ? UNKNOWN
		       : MAX(account->has_job_since_ns, client_worked_ns);
}

/*
 * Makes the intervals from @since_ns on unknown. Returns false if it leaves them as they are: there
 * are none, or only the one in which the client closed, of which just a part is in doubt.
 */
static bool mark_unfinished_job(struct gpu *gpu, const struct engine_counters *counters,
				int64_t since_ns)
{
	const struct account *account = counters->usage.account;
	int64_t to_ns = account->accounted_ns;
	struct interval_group first;
	struct gpu_work work;

	since_ns = MAX(since_ns, MAX(to_ns - LONGEST_JOB_NS, gpu->unbroken_since_ns));
	if (!sample_history_next(&gpu->history, &since_ns, to_ns, &first) ||
	    (account->presence == ACCOUNT_ABSENT &&
	     first.from_ns + first.dt_ns > account->released_ns))
		return false;
	work = unknown(counters, first.from_ns, to_ns, REASON_UNFINISHED_JOB);
	usage_retract_idleness(gpu, &counters->usage, &work);
	return true;
}

static void mark_until_gone(struct gpu *gpu, const struct engine_counters *counters,
			    int64_t from_ns)
{
	int64_t to_ns = MIN(counters->usage.account->released_ns, gpu->sample_ns);
	struct gpu_work work = unknown(counters, from_ns, to_ns, REASON_AFTER_LAST_READING);

	usage_add_unknown(gpu, &counters->usage, &work);
}

/* An idle client very likely stayed so. Its time is therefore reported, but counts as known. */
static void report_idle_close(struct gpu *gpu, const struct account *account, int64_t read_ns)
{
	int64_t to_ns = MIN(account->released_ns, gpu->sample_ns);

	if (account->presence == ACCOUNT_ABSENT && read_ns < to_ns)
		gpu_problem(gpu, "closed_idle", read_ns, to_ns,
			    "A client on %s was idle at its last reading and then closed. Its work "
			    "in between cannot be read, and is estimated as 0.",
			    account->device->name);
}

void loose_ends_mark(struct gpu *gpu, const struct account *account, int64_t stored_until_ns)
{
	const struct engine_counters *counters;
	int64_t worked_ns = 0;
	bool was_working, may_have_job = false;

	named_each(counters, &account->engines)
		worked_ns = MAX(worked_ns, counters->usage.worked_until_ns);
	was_working = worked_ns && account->read_ns - worked_ns < WORKING_NS;

	named_each(counters, &account->engines) {
		int64_t job_ns = job_since_ns(counters, worked_ns);
		/* A sample's reading stands for the sample's time, even if it came later. */
		int64_t from_ns = MIN(account->read_ns, account->read_frame_ns);

		if (job_ns != UNKNOWN)
			from_ns = MIN(from_ns, MAX(job_ns, account->first_ns));
		/* Do not mark the same time twice. */
		if ((job_ns != UNKNOWN && mark_unfinished_job(gpu, counters, job_ns)) ||
		    stored_until_ns > account->accounted_ns)
			from_ns = stored_until_ns;
		if (account->presence == ACCOUNT_ABSENT && (was_working || job_ns != UNKNOWN))
			mark_until_gone(gpu, counters, from_ns);
		mark_before_found(gpu, counters);
		may_have_job |= job_ns != UNKNOWN;
	}
	if (!was_working && !may_have_job && named_count(&account->engines) &&
	    account->first_ns != account->last_ns && stored_until_ns <= account->accounted_ns)
		report_idle_close(gpu, account, MIN(account->read_ns, account->read_frame_ns));
}
