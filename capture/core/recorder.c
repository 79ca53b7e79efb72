/*
 * A run from start to end. Other threads sample and write; the main thread only waits for signals,
 * requests and timers.
 */
#include "capture/core/recorder.h"

#include "capture/core/command.h"
#include "capture/core/control.h"
#include "capture/core/crash_watch.h"
#include "capture/core/message.h"
#include "capture/core/signals.h"
#include "capture/output/file.h"
#include "capture/output/ring.h"
#include "format/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define CLOCK_EVERY_NS (10 * NS_PER_S)
#define WRITE_WAIT_NS (10 * NS_PER_S)
/* At exit, we give up on an output that accepts no data for this long, or sooner after a signal. */
#define STALL_NS (30 * NS_PER_S)
#define STALL_AFTER_SIGNAL_NS (2 * NS_PER_S)

enum watched {
	WATCH_SIGNALS,
	WATCH_CONTROL,
	WATCH_TIMER,
	WATCH_CLOCK_SET,
	WATCHED
};

struct recorder {
	const struct options *options;
	int root_fd;
	char default_path[128];
	/*
	 * The temporary name of the file that --force replaces. We keep it until the command has
	 * started.
	 */
	char *old_output;
	struct run run;
	struct command command;
	struct run_log log;
	struct samplers samplers;
	struct sink sink;
	struct spool spool;
	struct crash_watch crash_watch;
	struct pollfd watched[WATCHED];
	int signal; /* the last that asked us to stop */
	int64_t end_ns;
};

static const char *output_path(struct recorder *recorder)
{
	struct span host = run_log_host(&recorder->log);
	char *path = recorder->default_path;
	time_t now = time(NULL);
	struct tm local;
	size_t size;

	if (recorder->options->output)
		return recorder->options->output;
	span_copy(host.size ? host : span_of("host"), path, 65);
	for (size = 0; path[size]; size++)
		if (!isalnum((uint8_t)path[size]) && !(size && strchr("-._", path[size])))
			path[size] = '_';
	strftime(path + size, sizeof(recorder->default_path) - size, "-%Y%m%d-%H%M%S.pcrec",
		 localtime_r(&now, &local));
	return path;
}

static void set_timer(int fd, int64_t at_ns, int flags)
{
	struct itimerspec timer = { .it_value = { at_ns / NS_PER_S, at_ns % NS_PER_S } };

	timerfd_settime(fd, TFD_TIMER_ABSTIME | flags, &timer, NULL);
}

/*
 * Arms a timer that never expires. The kernel cancels it when the wall clock is set and when the
 * machine resumes, which wakes our poll().
 */
static void watch_for_clock_set(struct recorder *recorder)
{
	set_timer(recorder->watched[WATCH_CLOCK_SET].fd, INT64_MAX / 2, TFD_TIMER_CANCEL_ON_SET);
}

static int open_watched(struct recorder *recorder)
{
	int signals = signals_open(),
	    control = signals < 0 ? signals : control_listen(&recorder->run);
	const int fds[WATCHED] = {
		[WATCH_SIGNALS] = signals,
		[WATCH_CONTROL] = control,
		[WATCH_TIMER] = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK),
		[WATCH_CLOCK_SET] = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK),
	};

	if (control < 0)
		return control;
	if (fds[WATCH_TIMER] < 0 || fds[WATCH_CLOCK_SET] < 0)
		return fail(-errno, "cannot make a timer: %s", strerror(errno));
	for (size_t i = 0; i < WATCHED; i++)
		recorder->watched[i] = (struct pollfd){ fds[i], POLLIN };
	watch_for_clock_set(recorder);
	return 0;
}

/*
 * The id is not a secret key, so GRND_INSECURE will do. It saves a board that has just booted from
 * waiting for entropy. Kernels before 5.6 refuse the flag.
 */
static ssize_t make_id(struct run *run)
{
	ssize_t size = getrandom(run->id, sizeof(run->id), GRND_INSECURE);

	return size < 0 && errno == EINVAL ? getrandom(run->id, sizeof(run->id), 0) : size;
}

/*
 * Does every step that can refuse the run. It opens the output last, so a refusal leaves no file.
 */
static int prepare(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	int r = 0;

	if (make_id(&recorder->run) < 0 ||
	    setenv(CONTROL_VARIABLE, run_name(&recorder->run).text, true) < 0)
		return fail(-errno, "cannot make an id for the run: %s", strerror(errno));
	if (options->command)
		r = command_prepare(&recorder->command, options->command,
				    options->output && !strcmp(options->output, "-"));
	file_raise_limit();
	if (r >= 0)
		r = open_watched(recorder);
	if (r >= 0)
		r = sources_change_settings(options);
	run_log_init(&recorder->log, options, recorder->root_fd);
	if (r >= 0)
		r = samplers_open(&recorder->samplers, options, recorder->root_fd);
	if (r >= 0 && options->force && options->output && options->command && !options->ring_bytes)
		recorder->old_output =
			file_set_aside(options->output, run_name(&recorder->run).text);
	return r < 0 ? r : sink_open(&recorder->sink, output_path(recorder), options);
}

static int start(struct recorder *recorder)
{
	struct samplers *samplers = &recorder->samplers;
	int r;

	for (size_t i = 0; i < samplers->count; i++)
		run_log_source(&recorder->log, &samplers->items[i].source,
			       samplers->items[i].error);
	run_log_start(&recorder->log, &recorder->spool, recorder->run.start_ns);
	r = samplers_start(samplers, &recorder->log, &recorder->spool, recorder->run.start_ns);
	if (r >= 0)
		r = crash_watch_start(&recorder->crash_watch, samplers, &recorder->sink,
				      recorder->root_fd);
	/* While the old output still exists, the disk may have no room for the new one. */
	if (!recorder->old_output)
		spool_flush(&recorder->spool);
	return r;
}

static void serve(struct recorder *recorder, struct request *request)
{
	const char *refusal = NULL;
	uint64_t count;

	if (request->type == REQUEST_MARK) {
		samplers_sample_now(&recorder->samplers, &request->text);
	} else if (request->type == REQUEST_WORK && span_to_u64(request->text, 10, &count) >= 0) {
		run_log_work(&recorder->log, count);
	} else if (request->type == REQUEST_SAVE && recorder->sink.ring) {
		run_log_clock(&recorder->log, samplers_sample_now(&recorder->samplers, NULL));
		spool_flush(&recorder->spool);
		if (sink_wait(&recorder->sink, deadline_in(WRITE_WAIT_NS)) < 0)
			refusal = "the recorder cannot write its ring now";
	} else {
		refusal =
			"--save needs a recorder that runs with --ring; this one's file can simply be copied";
	}
	if (refusal)
		control_answer(request, false, refusal);
	else
		control_answer(request, true,
			       recorder->sink.ring ? ring_path(recorder->sink.ring) : "");
}

/* The next program, such as `pcap-an top -`, may be drawing on the same terminal. */
static bool is_in_pipeline(void)
{
	struct stat status;

	return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

static void show_progress(struct recorder *recorder, int64_t t_ns)
{
	unsigned clients = 0;

	/* In a background job, the line would be drawn over the shell's prompt. */
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	for (size_t i = 0; i < recorder->samplers.count; i++)
		clients += recorder->samplers.items[i].source.clients;
	message_progress("%s, %lld GPU client%s, %s (Ctrl-C stops)",
			 units_time(t_ns - t_ns % NS_PER_S).text, PLURAL_ARGS(clients),
			 units_size(recorder->sink.written).text);
}

static bool got_stop_signal(struct recorder *recorder)
{
	int number = signals_read(recorder->watched[WATCH_SIGNALS].fd);

	if (number)
		recorder->signal = number;
	return number;
}

static void wait_for_end(struct recorder *recorder)
{
	const struct options *options = recorder->options;
	bool progress =
		!options->quiet && !options->command && isatty(STDERR_FILENO) && !is_in_pipeline();
	int64_t end_ns = options->duration_ns ? options->duration_ns : FOREVER;
	int64_t tick_ns = progress ? NS_PER_S : CLOCK_EVERY_NS, clock_due_ns = CLOCK_EVERY_NS;
	struct pollfd *watched = recorder->watched;
	struct request request;

	while (!got_stop_signal(recorder) && !signals_failed() &&
	       (!options->command || command_is_running(&recorder->command))) {
		int64_t t_ns = now_ns() - recorder->run.start_ns;

		if (t_ns >= end_ns)
			return;
		if (watched[WATCH_CLOCK_SET].revents) {
			watch_for_clock_set(recorder);
			samplers_wake(&recorder->samplers);
			clock_due_ns = t_ns;
		}
		if (t_ns >= clock_due_ns) {
			/*
			 * Label the record with a sample's deadline, so that a cut at that time
			 * keeps the two together.
			 */
			run_log_clock(&recorder->log,
				      MAX(clock_due_ns, t_ns - t_ns % options->interval_ns));
			clock_due_ns = (t_ns / CLOCK_EVERY_NS + 1) * CLOCK_EVERY_NS;
			/* When we start at boot, a driver may be loaded after us. */
			sources_change_settings(options);
		}
		if (progress)
			show_progress(recorder, t_ns);
		if (watched[WATCH_CONTROL].revents &&
		    control_accept(watched[WATCH_CONTROL].fd, &request))
			serve(recorder, &request);
		set_timer(watched[WATCH_TIMER].fd,
			  recorder->run.start_ns + MIN((t_ns / tick_ns + 1) * tick_ns, end_ns), 0);
		poll(watched, WATCHED, -1);
	}
}

static int close_output(struct recorder *recorder)
{
	struct sink *sink = &recorder->sink;
	int64_t moved_ns = deadline_in(0);
	long long written = sink->written;
	int r;

	while ((r = sink_close(sink, deadline_in(100 * NS_PER_MS))) == -ETIMEDOUT) {
		got_stop_signal(recorder);
		if (sink->written != written)
			moved_ns = deadline_in(0);
		written = sink->written;
		if (deadline_in(0) - moved_ns >
		    (recorder->signal ? STALL_AFTER_SIGNAL_NS : STALL_NS))
			return fail(
				r,
				"the output %s takes no more data; the end of the recording may be lost",
				sink->path);
	}
	return r;
}

/* Appends a path, escaped so that the user can paste it into a shell. */
static void add_path(struct buffer *line, const char *path)
{
	buffer_printf(line, "%s", *path == '-' ? "./" : "");
	for (; *path; path++)
		buffer_printf(line, "%s%c", strchr(" !\"#$&'()*;<>?[\\]^`{|}~", *path) ? "\\" : "",
			      *path);
}

static void print_summary(const struct recorder *recorder)
{
	const char *path = recorder->sink.path;
	int64_t samples = 0, missed = 0;
	struct buffer line = { 0 };

	for (size_t i = 0; i < recorder->samplers.count; i++) {
		samples = MAX(samples, recorder->samplers.items[i].samples);
		missed = MAX(missed, recorder->samplers.items[i].missed);
	}
	buffer_printf(&line, "recorded %s, %lld sample%s", units_time(recorder->end_ns).text,
		      PLURAL_ARGS(samples));
	if (missed)
		buffer_printf(&line, " (%" PRId64 " missed)", missed);
	buffer_printf(&line, ", %s", units_size(recorder->sink.written).text);
	if (strcmp(path, "-")) {
		buffer_printf(&line, ". Next: pcap-an ");
		add_path(&line, path);
	}
	message("%s", buffer_text(&line));
	buffer_free(&line);
}

/* Returns 0 if the recording is whole. */
static int finish(struct recorder *recorder)
{
	bool idle = crash_watch_stop(&recorder->crash_watch);
	int r;

	close(recorder->watched[WATCH_CONTROL].fd);
	recorder->end_ns = samplers_stop(&recorder->samplers);
	run_log_stop(&recorder->log, recorder->end_ns);
	sink_lift_queue_limit(&recorder->sink);
	spool_close(&recorder->spool, !signals_failed());
	idle &= samplers_close(&recorder->samplers);
	sources_restore_settings();
	r = close_output(recorder);
	if (recorder->sink.dropped)
		message("some samples were dropped, as the output stalled; pcap-an verify says which");
	if (idle && r >= 0) {
		run_log_free(&recorder->log);
		ring_close(recorder->sink.ring);
	}
	return signals_failed() ? -EIO : r;
}

/* The recorder never stops the command. It waits for it, unless one more signal arrives. */
static int wait_for_command(struct recorder *recorder)
{
	struct pollfd *signals = &recorder->watched[WATCH_SIGNALS];

	for (int waits = 0; command_is_running(&recorder->command); waits++) {
		if (got_stop_signal(recorder))
			return 128 + recorder->signal;
		if (command_is_running(&recorder->command) &&
		    !poll(signals, 1, waits ? -1 : 1000) && !recorder->options->quiet)
			message("waiting for %s (pid %d) to exit", recorder->command.argv[0],
				(int)recorder->command.pid);
	}
	return recorder->command.status;
}

int recorder_run(const struct options *options, int root_fd)
{
	/* Static, since a stuck thread may outlive this call. */
	static struct recorder state;
	struct recorder *recorder = &state;
	bool running;
	int status, r;

	recorder->options = options;
	recorder->root_fd = root_fd;
	r = prepare(recorder);
	recorder->run.start_ns = now_ns();
	if (r >= 0)
		r = spool_open(&recorder->spool, &recorder->run, &recorder->sink,
			       recorder->options->interval_ns);
	if (r < 0) {
		samplers_close(&recorder->samplers);
		sources_restore_settings();
		command_cancel(&recorder->command);
		file_put_back(recorder->old_output, options->output);
		return options->failure_status;
	}

	if (start(recorder) < 0) {
		signals_raise_failure();
		command_cancel(&recorder->command);
	}
	running = command_release(&recorder->command) >= 0;
	if (running) {
		if (recorder->old_output) {
			file_delete_aside(recorder->old_output);
			spool_flush(&recorder->spool);
		}
		wait_for_end(recorder);
	} else if (!recorder->sink.ring) {
		file_discard(recorder->sink.path, recorder->sink.fd);
		file_put_back(recorder->old_output, options->output);
	}
	r = finish(recorder);
	if (r >= 0 && running && !options->quiet)
		print_summary(recorder);
	status = wait_for_command(recorder);
	got_stop_signal(recorder);
	/* After Ctrl-C, a shell ends its loop or script only if its child died of SIGINT. */
	if (r >= 0 && recorder->command.signal == SIGINT && recorder->signal == SIGINT)
		signals_die_of(SIGINT);
	return r < 0 ? options->failure_status : status;
}
