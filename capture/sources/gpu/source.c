/*
 * The gpu source: the fdinfo of every DRM and accel client, its holders, and its device.
 *
 *   nodes.c, device.c   which devices exist, and when each may be read
 *   sensors.c           their sensors
 *   process_table.c     which processes exist
 *   scan.c              which of their descriptors are holders
 *   threads.c, orphans.c, containers.c: the places where a holder is easily overlooked
 *   reading.c           which client each holder belongs to, and the readings themselves
 *   clients.c           the lists of clients and holders, which the last two keep up to date
 *   pace.c, opens.c     when to look between samples, so that short-lived clients are not lost
 *   client_ids.c        which opens went unseen all the same
 *   kfd.c               what ROCm's driver adds about the processes that hold a GPU
 */
#include "capture/sources/gpu/kfd.h"
#include "capture/sources/gpu/opens.h"
#include "capture/sources/gpu/reading.h"
#include "capture/sources/gpu/scan.h"
#include "format/base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * inotify reports an open before the descriptor exists, and a running process's CPU clock moves
 * only at the scheduler's tick. So one scan can miss the new holder, and we scan a second time, at
 * least this much later.
 */
#define SECOND_LOOK_NS (20 * NS_PER_MS)
/* For this long we scan a whole round every SECOND_LOOK_NS, as a wrapped command may be short. */
#define COMMAND_START_NS NS_PER_S
/*
 * inotify does not report the opens of a node outside the folders that we watch. So around a
 * command we also poll the likely processes this often: at the start, and for as long again after
 * each client whose open was not reported.
 */
#define POLL_PERIOD_NS (10 * NS_PER_MS)
#define POLL_FOR_NS NS_PER_S
/* When a client loses its last holder we search for a new one, at most this many times a frame. */
#define MAX_SEARCHES 2

/* What can change in the note `scan`. It must have no padding, since its bytes are compared. */
struct scan_facts {
	int64_t unreadable, unreadable_own, unseen;
	int unwatched, uncounted, no_kcmp, unplaced;
};

struct gpu {
	struct procfs procfs;
	struct nodes nodes;
	struct clients clients;
	struct process_table table;
	struct scan scan;
	int64_t second_look_ns; /* 0: none is due */
	int64_t command_look_ns;
	struct opens opens;
	struct kfd kfd;
	struct look_budget budget;
	int64_t poll_ns, poll_until_ns;
	int64_t expected_ns; /* the present frame should have come by then */
	size_t node_count;
	struct scan_facts noted;
};

static struct scan_facts scan_facts(const struct source *source, const struct gpu *gpu)
{
	const struct client_ids *ids = &gpu->clients.ids;

	return (struct scan_facts){
		.unreadable = (int64_t)gpu->table.unreadable,
		.unreadable_own = (int64_t)gpu->table.unreadable_own,
		.unseen = ids->unseen,
		.unwatched = source->t_ns < ids->unwatched_until_ns,
		.uncounted = source->t_ns < ids->uncounted_until_ns ||
			     (gpu->nodes.opens_unwatched && gpu->nodes.count),
		.no_kcmp = gpu->scan.guessed_tables,
		.unplaced = gpu->scan.guessed_scope,
	};
}

static void note_scan(struct source *source, struct gpu *gpu, struct scan_facts facts)
{
	char hidden[32] = "", only[32] = "", unseen[96] = "";

	if (gpu->table.hidden)
		snprintf(hidden, sizeof(hidden), "hidden: %s\n", gpu->table.hidden);
	if (source->options->pid)
		snprintf(only, sizeof(only), "only_pid: %d\n", source->options->pid);
	if (facts.unseen)
		snprintf(unseen, sizeof(unseen),
			 "unseen_opens: %" PRId64 "\nunseen_from_ns: %" PRId64 "\nunwatched: %d\n",
			 facts.unseen, gpu->clients.ids.unseen_from_ns, facts.unwatched);
	source_note(source, "scan",
		    "unreadable: %" PRId64 "\nunreadable_own: %" PRId64 "\n%s%s%s%s%s%s",
		    facts.unreadable, facts.unreadable_own, hidden, only, unseen,
		    facts.uncounted ? "uncounted: 1\n" : "", facts.no_kcmp ? "no_kcmp: 1\n" : "",
		    facts.unplaced ? "unplaced: 1\n" : "");
	gpu->noted = facts;
}

static enum scan_effort choose_effort(const struct source *source, struct gpu *gpu)
{
	int64_t t_ns = source->t_ns;

	if (source->last || client_ids_need_search(&gpu->clients.ids, source))
		return SCAN_THREADS;
	if (gpu->nodes.opened) {
		gpu->second_look_ns = t_ns + SECOND_LOOK_NS;
		return SCAN_THOROUGH;
	}
	if (gpu->second_look_ns && t_ns >= gpu->second_look_ns) {
		gpu->second_look_ns = 0;
		return SCAN_THOROUGH;
	}
	if (source->options->command && t_ns < COMMAND_START_NS &&
	    t_ns >= gpu->command_look_ns + SECOND_LOOK_NS) {
		gpu->command_look_ns = t_ns;
		return SCAN_ROUND;
	}
	return SCAN_STEP;
}

static int discover(struct gpu *gpu, enum scan_effort effort)
{
	int searches = 0, r;

	do {
		if (gpu->clients.needs_search)
			effort = MAX(effort, SCAN_THOROUGH);
		gpu->clients.needs_search = false;
		r = scan_run(&gpu->scan, effort);
		/* If a whole round dropped that holder, it has checked every process already. */
		if (effort != SCAN_STEP)
			gpu->clients.needs_search = false;
		if (!r)
			r = holders_visit_queued(&gpu->clients);
	} while (!r && gpu->clients.needs_search && searches++ < MAX_SEARCHES);
	return r;
}

/* Looks for the clients that should not wait for a round: see opens.h and POLL_PERIOD_NS. */
static int hunt(struct source *source, struct gpu *gpu)
{
	bool hunting = opens_look_is_due(&gpu->opens, source, gpu->nodes.opens);
	bool polling = source->t_ns < gpu->poll_until_ns && source->t_ns >= gpu->poll_ns;
	int r;

	if (!hunting && !polling)
		return 0;
	gpu->poll_ns = source->t_ns + POLL_PERIOD_NS;
	r = scan_likely(&gpu->scan, hunting) ?: holders_visit_queued(&gpu->clients);
	if (!r && hunting && opens_need_wide_look(&gpu->opens) &&
	    gpu->clients.found < gpu->opens.unfound)
		r = discover(gpu, SCAN_THREADS);
	return r;
}

static void settle_ids(const struct source *source, struct gpu *gpu, struct open_counts counts)
{
	bool sees_all = !gpu->table.unreadable && !gpu->table.hidden && !source->options->pid;

	if (gpu->node_count && gpu->nodes.count != gpu->node_count)
		client_ids_restart(&gpu->clients.ids);
	gpu->node_count = gpu->nodes.count;
	client_ids_settle(&gpu->clients.ids, source, &gpu->opens, counts, sees_all);
}

static void settle_opens(struct source *source, struct gpu *gpu)
{
	struct open_counts counts = { gpu->nodes.opens, gpu->nodes.closes, gpu->clients.found,
				      gpu->clients.lost };
	bool unreported = counts.found > gpu->opens.unfound + counts.opens;

	if (source->options->command && (unreported || !source->t_ns))
		gpu->poll_until_ns = source->t_ns + POLL_FOR_NS;
	/* If the whole recorder was held up, the wake-up was late too. */
	counts.since_ns = MIN(source->woken_ns ?: source->t_ns, gpu->expected_ns);
	/* What was opened before the first sample, as by another source, is not part of the run. */
	if (source->t_ns) {
		opens_settle(&gpu->opens, source, counts);
		settle_ids(source, gpu, counts);
	}
	gpu->clients.found = gpu->clients.lost = 0;
}

/* Tells the sampler when the next look is due. */
static void plan_look(struct source *source, struct gpu *gpu)
{
	int64_t gap_ns = MIN(source->options->interval_ns, SCAN_MAX_GAP_NS);
	int64_t look_ns = MIN(reading_next_look_ns(&gpu->clients), opens_next_look_ns(&gpu->opens));

	if (gpu->poll_ns < gpu->poll_until_ns && source->t_ns < gpu->poll_until_ns)
		look_ns = MIN(look_ns, gpu->poll_ns);
	/* A client that could not be read is overdue, and must not make us spin. */
	source->look_ns = MAX(look_ns, source->t_ns + PACE_FASTEST_NS / 2);
	gpu->expected_ns = MIN(MAX(source->look_ns, source->rest_until_ns), source->t_ns + gap_ns);
}

/*
 * Reads the known clients before it looks for new ones, so that readings lie close to the deadline.
 */
static int read_frame(struct source *source, struct gpu *gpu)
{
	int r = nodes_start_frame(&gpu->nodes);
	struct scan_facts facts;

	gpu->clients.frame++;
	if (!r)
		r = reading_sample(&gpu->clients);
	if (!r)
		r = holders_visit_queued(&gpu->clients);
	if (!r && !source->extra)
		r = discover(gpu, choose_effort(source, gpu));
	if (!r)
		r = hunt(source, gpu);
	/* KFD's pids are the host's, so in another namespace they would name other processes. */
	if (!r && gpu->nodes.count && (!gpu->table.hidden || !strcmp(gpu->table.hidden, "hidepid")))
		r = kfd_read(&gpu->kfd, &gpu->nodes, source, gpu->clients.found);
	if (r < 0)
		return r;
	settle_opens(source, gpu);
	nodes_end_frame(&gpu->nodes);
	if (!source->between)
		nodes_read_sensors(&gpu->nodes);
	facts = scan_facts(source, gpu);
	if (memcmp(&facts, &gpu->noted, sizeof(facts)) != 0)
		note_scan(source, gpu, facts);
	source->clients = gpu->clients.by_key.count;
	return 0;
}

/* A look costs its CPU time, or the time that passed if the clocks disagree and that is less. */
static int read_extra_frame(struct source *source, struct gpu *gpu)
{
	int64_t began_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int r = read_frame(source, gpu);

	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	cpu_ns = MIN(cpu_ns, now_ns() - began_ns);
	source->rest_until_ns = look_budget_spend(&gpu->budget, source, cpu_ns);
	return r;
}

static int gpu_sample(struct source *source)
{
	struct gpu *gpu = source->state;
	int r = source->extra ? read_extra_frame(source, gpu) : read_frame(source, gpu);

	plan_look(source, gpu);
	return r;
}

static void set_status(struct source *source, const struct gpu *gpu)
{
	const struct process_table *table = &gpu->table;
	struct buffer text = { 0 };
	const struct device *device;
	size_t devices = 0;

	TAILQ_FOREACH(device, &gpu->nodes.devices, link)
		devices++;
	if (devices)
		buffer_printf(&text, "%lld device%s", PLURAL_ARGS(devices));
	else
		buffer_printf(&text, "waiting for a GPU or NPU to appear");
	if (table->unreadable)
		buffer_printf(
			&text,
			"; %zu of the processes cannot be read (that takes root with CAP_SYS_PTRACE)",
			table->unreadable);
	if (table->hidden)
		buffer_printf(&text, "; /proc hides some processes (%s)", table->hidden);
	error_print(&source->status, "%s", buffer_text(&text));
	buffer_free(&text);
}

static int gpu_open(struct source *source)
{
	const struct options *options = source->options;
	struct gpu *gpu = calloc(1, sizeof(*gpu));
	int r;

	if (!gpu)
		return error_set(&source->status, -ENOMEM, "out of memory");
	source->state = gpu;
	source->max_gap_ns = SCAN_MAX_GAP_NS;
	gpu->procfs.fd = -1;

	/* Watch the nodes first: an open during the first walk must not go unnoticed. */
	r = nodes_open(&gpu->nodes, source);
	if (!r)
		r = procfs_open(&gpu->procfs, source);
	clients_init(&gpu->clients, source, &gpu->procfs, &gpu->nodes);
	gpu->clients.ids.kernel = source_kernel(source);
	if (!r)
		r = process_table_open(&gpu->table, source, &gpu->procfs, &gpu->clients);
	if (!r)
		r = scan_start(&gpu->scan, &gpu->table);
	if (r == -ESRCH)
		return error_set(&source->status, r, "there is no process %d in %s/proc",
				 options->pid, options->root);
	if (r < 0)
		return error_set(&source->status, r, "cannot read %s/proc: %s", options->root,
				 strerror(-r));
	note_scan(source, gpu, scan_facts(source, gpu));
	set_status(source, gpu);
	return 0;
}

static void gpu_close(struct source *source)
{
	struct gpu *gpu = source->state;

	if (!gpu)
		return;
	clients_free(&gpu->clients);
	process_table_free(&gpu->table);
	nodes_free(&gpu->nodes);
	procfs_close(&gpu->procfs);
	free(gpu);
	source->state = NULL;
}

static void gpu_list(struct source *source)
{
	static const char *const policies[] = {
		[READ_ALWAYS] = "",
		[READ_SPARINGLY] = "; read only while it is awake",
		[READ_NEVER] = "; clients are listed but not read, which can crash this driver",
	};
	const struct gpu *gpu = source->state;
	struct buffer line = { 0 }, safe = { 0 };
	const struct device *device;

	TAILQ_FOREACH(device, &gpu->nodes.devices, link) {
		struct span name = span_of(device->path);
		struct span profiling;

		source_describe(source, "%s/profiling", device->path);
		profiling =
			snapshot_data(&source->snapshot, RECORD_FILE, "%s/profiling", device->path);

		span_eat_suffix(&name, "/device");
		buffer_printf(&line, "%.*s: %s", SPAN_ARGS(span_basename(name)),
			      device->driver[0] ? device->driver : "unknown driver");
		for (size_t i = 0; i < gpu->nodes.count; i++)
			if (gpu->nodes.items[i].device == device && gpu->nodes.items[i].name[0])
				buffer_printf(&line, ", %s", gpu->nodes.items[i].name);
		buffer_printf(&line, "%s", policies[device->policy]);
		if (profiling.data && span_is(span_trim(profiling), "0"))
			buffer_printf(&line, "; no busy time without --enable-profiling");
		escape_terminal(&safe, buffer_span(&line));
		printf("  %s\n", buffer_text(&safe));
		buffer_clear(&line);
		buffer_clear(&safe);
	}
	buffer_free(&line);
	buffer_free(&safe);
}

static bool gpu_is_requested(const struct options *options)
{
	/* NVIDIA's processes get their rows at this source's samples. */
	return options->pid || options->required & SOURCE_BIT(SOURCE_NVIDIA);
}

const struct source_type gpu_source = {
	.id = SOURCE_GPU,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.is_requested = gpu_is_requested,
	.open = gpu_open,
	.sample = gpu_sample,
	.close = gpu_close,
	.list = gpu_list,
};
