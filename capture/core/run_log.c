#include "capture/core/run_log.h"

#include "capture/core/message.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HOST_FILE "/proc/sys/kernel/hostname"
#define INITIAL_UTS_INODE 0xeffffffeU /* PROC_UTS_INIT_INO in Linux */
#define CLOCK_SPREAD_NS (100 * NS_PER_US)

static const struct source_type run_source = { .id = SOURCE_RUN };

/*
 * HOST_FILE gives the name in the reader's own UTS namespace, whichever /proc it is read through.
 * So in a container, even the host's /proc under --root answers with the container's name.
 */
static bool host_file_is_of_container(const struct source *source)
{
	struct stat own_namespace;
	int fd = *source->options->root ? source_open(source, O_PATH, HOST_FILE) : -1;
	bool is_proc = fd >= 0 && is_in_procfs(fd);

	if (fd >= 0)
		close(fd);
	return is_proc && stat("/proc/self/ns/uts", &own_namespace) == 0 &&
	       own_namespace.st_ino != INITIAL_UTS_INODE;
}

/* Finds the name in /etc/hostname under --root, which may also hold comments and empty lines. */
static struct span read_configured_name(struct source *source, struct buffer *text)
{
	int fd = source_open(source, O_RDONLY, "/etc/hostname");
	struct span rest = { 0 }, line;

	if (fd >= 0 && read_whole(fd, text) >= 0)
		rest = buffer_span(text);
	if (fd >= 0)
		close(fd);
	while (span_next_line(&rest, &line))
		if ((line = span_trim(line)).size && *line.data != '#')
			return line;
	return span_of("");
}

static void record_host_name(struct source *source)
{
	struct span name = span_of(source->options->host ?: "");
	struct buffer text = { 0 };

	if (!name.size && !host_file_is_of_container(source)) {
		source_describe(source, HOST_FILE);
		return;
	}
	if (!name.size)
		name = read_configured_name(source, &text);
	if (name.size)
		source_put(source, RECORD_FILE, HOST_FILE, name);
	else
		message("the host's name cannot be seen from this container, so none is recorded; "
			"give it with --host NAME");
	buffer_free(&text);
}

void run_log_init(struct run_log *log, const struct options *options, int root_fd)
{
	struct source *source = &log->source;
	struct utsname machine = { 0 };

	*log = (struct run_log){ .last_ns = -1 };
	monitor_init(&log->monitor);
	source_init(source, &run_source, options, root_fd);
	record_host_name(source);
	source_describe(source, "/proc/sys/kernel/osrelease");
	source_describe(source, "/proc/sys/kernel/random/boot_id");
	uname(&machine);
	source_note(source, "recorder", "version: %s\narch: %s\ninterval_ns: %" PRId64 "\n",
		    VERSION, machine.machine, options->interval_ns);
	source_put(source, RECORD_NOTE, "running", span_of(""));
}

void run_log_free(struct run_log *log)
{
	source_stop(&log->source);
}

struct span run_log_host(const struct run_log *log)
{
	return span_trim(snapshot_data(&log->source.snapshot, RECORD_FILE, HOST_FILE));
}

/* Takes the lock, which commit_frame() releases. */
static struct source *begin_frame(struct run_log *log)
{
	monitor_lock(&log->monitor);
	source_begin_frame(&log->source, log->spool ? now_ns() - log->source.start_ns : 0, FOREVER);
	return &log->source;
}

static void commit_frame(struct run_log *log, int64_t t_ns)
{
	struct record_list *records = &log->source.records;

	if (log->spool && records->count) {
		log->last_ns = MAX(t_ns, log->last_ns + 1);
		spool_put(log->spool, &(struct frame){ SOURCE_RUN, .t_ns = log->last_ns,
						       .records = record_list_get(records),
						       .count = records->count });
		record_list_clear(records);
	}
	monitor_unlock(&log->monitor);
}

void run_log_start(struct run_log *log, struct spool *spool, int64_t start_ns)
{
	log->spool = spool;
	log->source.start_ns = start_ns;
	run_log_clock(log, 0);
}

void run_log_stop(struct run_log *log, int64_t t_ns)
{
	source_gone(begin_frame(log), "running");
	monitor_unlock(&log->monitor);
	run_log_clock(log, t_ns);
}

static int64_t utc_offset_s(int64_t unix_ns)
{
	time_t seconds = unix_ns / NS_PER_S;
	struct tm local;

	tzset();
	return localtime_r(&seconds, &local) ? local.tm_gmtoff : 0;
}

void run_log_clock(struct run_log *log, int64_t t_ns)
{
	struct source *source = begin_frame(log);
	uint64_t words[CLOCK_WORDS];
	int64_t boot_ns;
	int tries = 100;

	/*
	 * Retry if we were preempted between the reads, which would look like a step of the clock.
	 */
	do {
		boot_ns = now_ns();
		words[CLOCK_WORD_MONOTONIC_NS] = clock_ns(CLOCK_MONOTONIC);
		words[CLOCK_WORD_UNIX_NS] = clock_ns(CLOCK_REALTIME);
	} while (now_ns() - boot_ns > CLOCK_SPREAD_NS && --tries);
	words[CLOCK_WORD_UTC_OFFSET_S] = utc_offset_s((int64_t)words[CLOCK_WORD_UNIX_NS]);
	words[CLOCK_WORD_CPU_NS] = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	source_begin_frame(source, boot_ns - source->start_ns, FOREVER);
	source_put_words(source, RECORD_CLOCK, "clock", words, CLOCK_WORDS);
	commit_frame(log, t_ns);
}

void run_log_mark(struct run_log *log, int64_t t_ns, struct span text)
{
	struct source *source = begin_frame(log);

	source_begin_frame(source, t_ns, FOREVER);
	source_put(source, RECORD_MARK, "phase", text);
	commit_frame(log, t_ns);
}

void run_log_work(struct run_log *log, uint64_t count)
{
	source_put_words(begin_frame(log), RECORD_WORK, "work", &count, 1);
	commit_frame(log, log->source.t_ns);
}

void run_log_source(struct run_log *log, const struct source *source, int error)
{
	char name[32];

	snprintf(name, sizeof(name), "source/%s", source_name(source->type->id));
	source_note(begin_frame(log), name, "errno: %d\nstatus: %s\n", -error, source->status.text);
	commit_frame(log, log->source.t_ns);
}

void run_log_crash_dump(struct run_log *log, const char *name, const char *note)
{
	char path[RECORD_MAX_NAME];

	snprintf(path, sizeof(path), "devcoredump/%s", name);
	if (note)
		source_update(begin_frame(log), RECORD_NOTE, path, span_of(note));
	else
		source_gone(begin_frame(log), path);
	commit_frame(log, log->source.t_ns);
}
