#include "capture/core/sampler.h"

#include "capture/core/message.h"
#include "capture/core/signals.h"
#include "capture/core/waker.h"

#include <errno.h>
#include <sys/prctl.h>

#define STUCK_NS (2 * NS_PER_S)
#define END_SLACK_NS (50 * NS_PER_MS)
#define REOPEN_EVERY_NS (3 * NS_PER_S)
#define LEAST_SUSPEND_NS (10 * NS_PER_MS)

static const char *name_of(const struct sampler *sampler)
{
	return source_name(sampler->source.type->id);
}

static int64_t elapsed_ns(const struct samplers *all)
{
	return now_ns() - all->start_ns;
}

/* Under the lock. Waits until a time in the run, or a wake-up. */
static void sleep_until(struct samplers *all, int64_t t_ns)
{
	monitor_wait(&all->monitor, t_ns == FOREVER ? t_ns : all->start_ns + t_ns - suspended_ns());
}

/* The time between the source's deadlines, which is a multiple of the run's interval. */
static int64_t period_ns(const struct sampler *sampler)
{
	int64_t interval_ns = sampler->all->options->interval_ns;

	return MAX((sampler->source.min_gap_ns + interval_ns - 1) / interval_ns, 1) * interval_ns;
}

/*
 * The time of the next frame between samples, or FOREVER if a sample comes first. The interval is
 * divided into equal steps of at most max_gap_ns.
 */
static int64_t next_look_ns(const struct sampler *sampler, int64_t next_sample_ns)
{
	int64_t interval_ns = sampler->all->options->interval_ns,
		gap_ns = sampler->source.max_gap_ns;
	int64_t step_ns =
		gap_ns ? interval_ns / ((interval_ns + gap_ns - 1) / gap_ns) : interval_ns;
	int64_t look_ns = (sampler->done_ns / step_ns + 1) * step_ns;

	return step_ns < interval_ns && look_ns + step_ns / 2 < next_sample_ns ? look_ns : FOREVER;
}

/* Under the lock. The time of the extra frame that the source wants, or FOREVER. */
static int64_t next_extra_ns(const struct sampler *sampler)
{
	const struct source *source = &sampler->source;
	int64_t t_ns = MIN(sampler->woken_ns ?: FOREVER, source->look_ns ?: FOREVER);

	return MAX(t_ns, MAX(source->rest_until_ns, sampler->done_ns + 1));
}

/* Under the lock. Waits for the next frame to be due, and returns its time. */
static int64_t wait_for_frame(struct sampler *sampler)
{
	struct samplers *all = sampler->all;
	int64_t interval_ns = period_ns(sampler);
	int64_t end_ns = all->options->duration_ns ? all->options->duration_ns : FOREVER;
	int64_t next_ns = (sampler->done_ns + interval_ns) / interval_ns * interval_ns;
	int64_t look_ns = next_look_ns(sampler, MIN(next_ns, end_ns));

	sampler->source.between = sampler->source.extra = false;
	while (all->requested_ns <= sampler->done_ns) {
		int64_t t_ns = elapsed_ns(all), between_ns = MIN(look_ns, next_extra_ns(sampler));

		/*
		 * If several deadlines have passed, sample the latest. The others count as missed.
		 */
		if (t_ns >= next_ns && t_ns < end_ns)
			return t_ns - t_ns % interval_ns;
		if (t_ns >= between_ns && t_ns < end_ns) {
			sampler->source.between = true;
			sampler->source.extra = t_ns < look_ns;
			return t_ns;
		}
		/*
		 * Once the duration is over, wait for the main thread to request the last sample.
		 */
		sleep_until(all, t_ns < end_ns ? MIN(next_ns, between_ns) : FOREVER);
	}
	sampler->source.last = all->stopping;
	return all->requested_ns;
}

/*
 * How long the machine has been suspended during the run. The measurement jitters, so we ignore
 * small rises: a value that does not change costs nothing to store.
 */
static int64_t slept_ns(struct sampler *sampler)
{
	int64_t total_ns = suspended_ns() - sampler->all->suspended_ns;

	if (total_ns > sampler->slept_ns + LEAST_SUSPEND_NS)
		sampler->slept_ns = total_ns;
	return sampler->slept_ns;
}

static int record_frame(struct sampler *sampler, int64_t t_ns, int64_t *slept_before_ns)
{
	int64_t interval_ns = sampler->all->options->interval_ns;
	struct source *source = &sampler->source;
	struct frame frame = { source->type->id, source->between ? FRAME_BETWEEN : 0, t_ns };
	int r;

	frame.slept_before_ns = slept_ns(sampler);
	source->resumed = frame.slept_before_ns != *slept_before_ns;
	*slept_before_ns = frame.slept_before_ns;
	/*
	 * Deadlines that passed during a suspend are not missed. A suspend is reported as a gap,
	 * and does not mean that the interval is too short.
	 */
	if (sampler->samples && !source->resumed)
		sampler->missed +=
			(t_ns - 1) / period_ns(sampler) - sampler->done_ns / period_ns(sampler);
	frame.missed = sampler->missed;
	/*
	 * Reads that are close in time share one time stamp. A sample off the regular deadlines, as
	 * at a mark, may border on a very short interval, so there each read keeps its own.
	 */
	source_begin_frame(source, t_ns,
			   t_ns % interval_ns ? 0 : MIN(interval_ns / 100, NS_PER_MS));
	r = source->type->sample(source);
	if (r < 0 || source->error)
		return r < 0 ? r : source->error;

	frame.slept_after_ns = slept_ns(sampler);
	frame.records = record_list_get(&source->records);
	frame.count = source->records.count;
	if (frame.count || !source->between)
		spool_put(sampler->all->spool, &frame);
	record_list_clear(&source->records);
	if (source->saw_fault) {
		spool_sync(sampler->all->spool);
		sampler->all->saw_fault = true;
		source->saw_fault = false;
	}
	sampler->samples += !source->between;
	return 0;
}

/*
 * Under the lock. If the source's hardware was missing, tries to open it every few seconds. Returns
 * true once it is open, or false if the run ends first.
 */
static bool wait_for_hardware(struct sampler *sampler)
{
	struct samplers *all = sampler->all;

	while (sampler->error) {
		int64_t deadline_ns = deadline_in(REOPEN_EVERY_NS);
		int before = sampler->error;

		while (!all->stopping && monitor_wait(&all->monitor, deadline_ns))
			;
		if (all->stopping)
			return false;
		monitor_unlock(&all->monitor);
		source_begin_frame(&sampler->source, elapsed_ns(all), FOREVER);
		sampler->error = source_start(&sampler->source);
		if (sampler->error != before) {
			message("%s: %s", name_of(sampler), sampler->source.status.text);
			run_log_source(all->log, &sampler->source, sampler->error);
		}
		monitor_lock(&all->monitor);
		sampler->done_ns = elapsed_ns(all);
		if (all->stopping)
			return false;
	}
	sampler->waiting_for_hardware = false;
	return true;
}

/* Asks for an extra frame, and waits until a frame has read the source's wake_fd. */
static void wake_sampler(void *arg)
{
	struct sampler *sampler = arg;
	struct samplers *all = sampler->all;

	monitor_lock(&all->monitor);
	sampler->woken_ns = MAX(elapsed_ns(all), 1);
	monitor_wake(&all->monitor);
	while (sampler->woken_ns && !sampler->exited)
		monitor_wait_on(&all->monitor, &all->finished, FOREVER);
	monitor_unlock(&all->monitor);
}

static void *run_sampler(void *arg)
{
	struct sampler *sampler = arg;
	struct samplers *all = sampler->all;
	int64_t slept_before_ns = 0;
	struct waker waker = { .on_readable = wake_sampler, .arg = sampler };
	bool going, has_waker;

	prctl(PR_SET_TIMERSLACK, 1UL);
	monitor_lock(&all->monitor);
	going = wait_for_hardware(sampler);
	waker.fd = sampler->source.wake_fd;
	has_waker = going && waker.fd > 0 && waker_start(&waker) >= 0;
	while (going) {
		int64_t t_ns = wait_for_frame(sampler);
		int r;

		sampler->source.woken_ns = sampler->woken_ns;
		monitor_unlock(&all->monitor);
		r = record_frame(sampler, t_ns, &slept_before_ns);
		if (r < 0) {
			message("the recording ends here: %s: %s", name_of(sampler),
				source_strerror(r));
			signals_raise_failure();
		}
		monitor_lock(&all->monitor);
		going = r >= 0 && !sampler->source.last;
		sampler->done_ns = t_ns;
		if (sampler->source.woken_ns)
			sampler->woken_ns = 0;
		monitor_wake(&all->finished);
	}
	sampler->exited = true;
	monitor_wake(&all->finished);
	monitor_unlock(&all->monitor);
	if (has_waker)
		waker_stop(&waker);
	return NULL;
}

int samplers_open(struct samplers *all, const struct options *options, int root_fd)
{
	const struct source_type *type;
	bool any = false;

	all->options = options;
	monitor_init(&all->monitor);
	monitor_init(&all->finished);
	for (size_t i = 0; (type = source_type_at(i)); i++) {
		struct sampler *sampler = &all->items[all->count];

		if (!(options->sources & SOURCE_BIT(type->id)))
			continue;
		all->count++;
		*sampler = (struct sampler){ .all = all, .done_ns = -1 };
		source_init(&sampler->source, type, options, root_fd);
		sampler->error = source_start(&sampler->source);
		if (sampler->error && sampler->source.required)
			return fail(sampler->error, "%s: %s", name_of(sampler),
				    sampler->source.status.text);
		any |= !sampler->error;
	}
	return any ? 0
		   : fail(-ENODEV,
			  "there is nothing to record; pcap-rec --list says what works here");
}

static bool is_behind(const struct sampler *sampler)
{
	const struct samplers *all = sampler->all;

	if (!sampler->started || sampler->exited)
		return false;
	return all->stopping ||
	       (!sampler->waiting_for_hardware && sampler->done_ns < all->requested_ns);
}

/* Under the lock. The source may begin a call while we wait, so we look again now and then. */
static void wait_for_sampler(struct sampler *sampler, int64_t deadline_ns)
{
	struct samplers *all = sampler->all;

	while (is_behind(sampler)) {
		int64_t call_ns = sampler->source.call_deadline_ns;
		int64_t until_ns = MIN(deadline_ns, call_ns ?: deadline_in(CALL_PATIENCE_NS));

		if (deadline_in(0) >= until_ns)
			return;
		monitor_wait_on(&all->monitor, &all->finished, until_ns);
	}
}

/* Under the lock. Waits until each source has the sample at @t_ns, or seems stuck. */
static void request_sample(struct samplers *all, int64_t t_ns)
{
	int64_t deadline_ns = deadline_in(STUCK_NS);

	all->requested_ns = t_ns;
	monitor_wake(&all->monitor);
	for (size_t i = 0; i < all->count; i++)
		wait_for_sampler(&all->items[i], deadline_ns);
}

int samplers_start(struct samplers *all, struct run_log *log, struct spool *spool, int64_t start_ns)
{
	int r = 0;

	all->log = log;
	all->spool = spool;
	all->start_ns = start_ns;
	all->suspended_ns = suspended_ns();
	monitor_lock(&all->monitor);
	for (size_t i = 0; i < all->count && r >= 0; i++) {
		struct sampler *sampler = &all->items[i];

		if (sampler->error && sampler->error != -ENODEV) {
			message("not recording %s: %s", name_of(sampler),
				sampler->source.status.text);
			continue;
		}
		sampler->source.start_ns = start_ns;
		sampler->waiting_for_hardware = sampler->error;
		r = thread_start(&sampler->thread, name_of(sampler), run_sampler, sampler);
		sampler->started = r >= 0;
	}
	request_sample(all, 0);
	monitor_unlock(&all->monitor);
	return r;
}

/*
 * We read the time under the lock, so that no source has a later frame yet. We write the mark
 * before waking the samplers, so that it comes before its phase's samples in the file.
 */
int64_t samplers_sample_now(struct samplers *all, const struct span *mark)
{
	int64_t t_ns;

	monitor_lock(&all->monitor);
	t_ns = elapsed_ns(all) + 1;
	if (!all->stopping) {
		if (mark)
			run_log_mark(all->log, t_ns, *mark);
		request_sample(all, t_ns);
	}
	monitor_unlock(&all->monitor);
	return t_ns;
}

void samplers_wake(struct samplers *all)
{
	monitor_lock(&all->monitor);
	monitor_wake(&all->monitor);
	monitor_unlock(&all->monitor);
}

int64_t samplers_stop(struct samplers *all)
{
	int64_t t_ns, end_ns = all->options->duration_ns;

	monitor_lock(&all->monitor);
	t_ns = MAX(elapsed_ns(all), all->requested_ns) + 1;
	/*
	 * If we are only slightly past -d, end the run at exactly that duration. If we are later
	 * than that, end it at the real time.
	 */
	if (end_ns > all->requested_ns && t_ns > end_ns &&
	    t_ns - end_ns < MIN(MIN(all->options->interval_ns, end_ns) / 2, END_SLACK_NS))
		t_ns = end_ns;
	all->stopping = true;
	request_sample(all, t_ns);
	monitor_unlock(&all->monitor);
	return t_ns;
}

bool samplers_close(struct samplers *all)
{
	bool clean = true;

	for (size_t i = 0; i < all->count; i++) {
		struct sampler *sampler = &all->items[i];
		bool stuck;

		monitor_lock(&all->monitor);
		stuck = sampler->started && !sampler->exited;
		monitor_unlock(&all->monitor);
		clean &= !stuck;
		if (stuck) {
			message("%s is stuck in a read; its last samples are missing",
				name_of(sampler));
			continue;
		}
		if (sampler->started)
			pthread_join(sampler->thread, NULL);
		if (!sampler->error)
			source_stop(&sampler->source);
	}
	return clean;
}
