/* --follow: updates the target as its input grows, and says so when the input no longer does. */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/export/prometheus/target.h"
#include "analyze/input/folder.h"
#include "analyze/input/input.h"
#include "analyze/input/pipe.h"
#include "analyze/live/feed.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>

/* After an update it rests this many times as long as the update took, within these bounds. */
#define REST_FACTOR 100
#define REST_LEAST_NS NS_PER_S
#define REST_MOST_NS (15 * NS_PER_S)
#define LOOK_EVERY_MS 1000
/* The recorder is stale if the input has not grown for this time and two intervals. */
#define STALE_AFTER_NS (30 * NS_PER_S)

struct follower {
	struct target *target;
	struct feed *feed;
	struct update_input input;
	bool has_news, has_grown;
	int64_t due_ns;
};

static volatile sig_atomic_t stops;

static void stop(int number UNUSED)
{
	stops = true;
}

static int64_t cpu_time_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static bool has_recorder(const struct reader *reader)
{
	const struct run_info *run;

	for (size_t i = 0; (run = reader_run(reader, i)); i++)
		if (run->growing)
			return true;
	return false;
}

/*
 * The file outlasts an exporter that is stopped, and an input that nobody is writing may be days
 * old. Prometheus would take their last figures for present ones.
 */
static bool is_stale(const struct follower *follower)
{
	const struct feed *feed = follower->feed;

	if (stops && !feed_has_ended(feed))
		return true;
	if (!follower->has_grown && !has_recorder(feed_reader(feed)))
		return true;
	return feed_silence_ns(feed) > STALE_AFTER_NS + 2 * follower->target->status.interval_ns;
}

static int update(struct follower *follower)
{
	struct import_job *job = &follower->input.job;
	int64_t start_ns = cpu_time_ns(), rest_ns;
	int r;

	job->reader = feed_reader(follower->feed);
	job->runs = outlines_of_reader(job->reader);
	r = target_write(follower->target, job->runs.count ? &follower->input : NULL);
	outlines_free(&job->runs);
	job->reader = NULL;
	rest_ns = REST_FACTOR * (cpu_time_ns() - start_ns);
	follower->due_ns = monotonic_ns() + MIN(MAX(rest_ns, REST_LEAST_NS), REST_MOST_NS);
	follower->has_news = false;
	return r;
}

/* Takes in what is new, and writes the file if that is due. */
static int look(struct follower *follower, bool is_last)
{
	struct recorder_status *status = &follower->target->status;
	bool was_stale = status->is_stale;
	int r = feed_update(follower->feed);

	if (r < 0)
		return r;
	follower->has_news |= r > 0;
	follower->has_grown |= r > 0;
	is_last |= feed_has_ended(follower->feed);
	if (is_last && !reader_run(feed_reader(follower->feed), 0))
		return 0;
	status->is_stale = is_stale(follower);
	if (status->is_stale != was_stale ||
	    (follower->has_news && (is_last || monotonic_ns() >= follower->due_ns)))
		return update(follower);
	return 0;
}

static int follow_feed(struct follower *follower, const char *path)
{
	int r;

	for (;;) {
		bool is_last = stops;

		r = look(follower, is_last);
		if (r < 0 || is_last || feed_has_ended(follower->feed))
			break;
		if (!stops)
			feed_wait(follower->feed, LOOK_EVERY_MS);
	}
	if (stops && (r >= 0 || r == -EINTR))
		return STATUS_OK;
	if (r < 0 || input_need_run(feed_reader(follower->feed), input_name(path)) < 0)
		return STATUS_UNUSABLE;
	return input_verdict(feed_reader(follower->feed));
}

static bool is_empty_folder(const char *path)
{
	struct folder_listing listing = { 0 };
	struct stat status;
	bool is_empty;

	if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return false;
	folder_list(&listing, path);
	is_empty = !listing.paths.count && !listing.unreadable;
	folder_listing_free(&listing);
	return is_empty;
}

/* At a boot, the exporter may start before the recorder has made its ring's first segment. */
static int wait_for_ring(struct target *target, const char *path)
{
	if (!is_empty_folder(path))
		return 0;
	if (target_write(target, NULL) < 0)
		return -EIO;
	message("waiting for a recording in %s", path);
	while (!stops && is_empty_folder(path))
		poll(NULL, 0, LOOK_EVERY_MS);
	return 0;
}

int target_follow(struct target *target)
{
	const struct arguments *arguments = target->arguments;
	const char *path = arguments->inputs.items[0];
	struct follower follower = { target,
				     .input = { .paths = &arguments->inputs, .gives_up = &stops },
				     .has_news = true };
	int status = STATUS_UNUSABLE, r;

	progress_forbid();
	output_catch_signals(stop);
	if (input_is_stream(path))
		pipe_outlive_interrupt();
	r = import_job_read_settings(&follower.input.job, arguments);
	if (r >= 0)
		r = wait_for_ring(target, path);
	if (r >= 0 && !stops)
		follower.feed = feed_open(path);
	if (follower.feed)
		status = follow_feed(&follower, path);
	else if (r >= 0 && stops)
		status = STATUS_OK;
	feed_free(follower.feed);
	import_job_free_settings(&follower.input.job);
	return status;
}
