/* nvidia.h has a map of this source's files. */
#include "capture/sources/nvidia/nvidia.h"

#include "capture/core/message.h"
#include "format/base/escape.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BOUND_DEVICES "/sys/bus/pci/drivers/nvidia/"
#define ROUND_NS NS_PER_S
#define GAUGES_NS (100 * NS_PER_MS)
#define SEARCH_NS (30 * NS_PER_S)
/* How long open() waits for NVML. If it takes longer, the recording starts without it. */
#define START_WAIT_NS NS_PER_S
#define PATIENT_WAIT_NS (15 * NS_PER_S)
/* Three polls fit in the time of a wrap, so a poll may be late by two whole periods. */
#define POLLS_PER_WRAP 3

static int add_gpu(struct source *source, struct span name)
{
	struct nvidia *nvidia = source->state;
	int64_t address = pci_parse_address(name);

	each_gpu(gpu, nvidia)
		if (gpu->address == address)
			return 0;
	if (address != PCI_NONE && nvidia->count < NVIDIA_MAX_GPUS)
		nvidia->gpus[nvidia->count++] =
			(struct nvidia_gpu){ address, pci_address_name(address) };
	return 0;
}

static int found_bound_device(struct source *source, const char *path, void *arg UNUSED)
{
	return add_gpu(source, span_basename(span_of(path)));
}

static int found_driver_link(struct source *source, const char *path, void *arg UNUSED)
{
	struct span device = span_of(path);
	char link[64], target[256];
	ssize_t size;

	snprintf(link, sizeof(link), "%s/driver", path + 1);
	size = readlinkat(source->root_fd, link, target, sizeof(target));
	if (size <= 0 || !span_is(span_basename((struct span){ target, size }), "nvidia"))
		return 0;
	return add_gpu(source, span_basename(device));
}

static int find_gpus(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;
	int r = source_glob(source, BOUND_DEVICES "*:*", found_bound_device, NULL);

	/* A copy of sysfs under --root may have only the links that lead the other way. */
	if (!r && !source->start_ns && *source->options->root)
		r = source_glob(source, PCI_DEVICES "*", found_driver_link, NULL);
	each_gpu(gpu, nvidia) {
		struct span control;

		source_describe(source, PCI_DEVICES "%s/power/control", gpu->name.text);
		control = snapshot_data(&source->snapshot, RECORD_FILE,
					PCI_DEVICES "%s/power/control", gpu->name.text);
		gpu->can_sleep = span_eat(&control, "auto") && !source->options->wake_sensors;
	}
	nvidia->search_ns = source->t_ns + SEARCH_NS;
	return MIN(r, 0);
}

/* Polls the GPUs that count their bytes, unless that was done less than @age_ns ago. */
static void poll_gpus(struct nvidia *nvidia, int64_t age_ns)
{
	each_gpu(gpu, nvidia)
		if (gpu->state == NVIDIA_ATTACHED && gpu->counts_bytes &&
		    now_ns() - gpu->polled_ns >= age_ns)
			nvidia_poll_bytes(nvidia, gpu);
}

static void plan_polls(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;

	source->max_gap_ns = ROUND_NS;
	each_gpu(gpu, nvidia)
		if (gpu->state == NVIDIA_ATTACHED && gpu->counts_bytes)
			source->max_gap_ns = MIN(source->max_gap_ns,
						 nvidia_wrap_ns(&source->snapshot, gpu->address) /
							 POLLS_PER_WRAP);
	source->max_gap_ns = MAX(source->max_gap_ns, NS_PER_MS);
}

/* A round of eight GPUs can take as long as a wrap, so the polls go on during it. */
static int read_round(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;

	source_put(source, RECORD_NOTE, "round", span_of(""));
	each_gpu(gpu, nvidia) {
		if (gpu->state != NVIDIA_ATTACHED)
			continue;
		if (!gpu->counts_bytes)
			nvidia_poll_bytes(nvidia, gpu);
		plan_polls(nvidia);
		nvidia_read_slow_figures(nvidia, gpu);
		poll_gpus(nvidia, source->max_gap_ns);
		nvidia_read_processes(nvidia, gpu);
		poll_gpus(nvidia, source->max_gap_ns);
	}
	plan_polls(nvidia);
	nvidia->round_is_due = false;
	return nvidia_describe_processes(nvidia);
}

/* Whether this is the first frame in a new @period_ns of the run. If so, it updates *@last_ns. */
static bool starts_period(const struct source *source, int64_t *last_ns, int64_t period_ns)
{
	if (*last_ns >= 0 && source->t_ns / period_ns == *last_ns / period_ns)
		return false;
	*last_ns = source->t_ns;
	return true;
}

static int nvidia_sample(struct source *source)
{
	struct nvidia *nvidia = source->state;
	bool is_round;

	nvml_call_for(source);
	if (source->t_ns >= nvidia->search_ns && find_gpus(nvidia) < 0)
		return -ENOMEM;
	if (starts_period(source, &nvidia->tended_ns, ROUND_NS) || !source->between)
		nvidia_tend(nvidia, 0);
	poll_gpus(nvidia, 0);
	if (source->between)
		return 0;

	/* A sample off the deadlines is at a mark or an end, where the figures are split. */
	is_round = starts_period(source, &nvidia->round_ns, ROUND_NS) || nvidia->round_is_due ||
		   source->t_ns % source->options->interval_ns || source->last || source->resumed;
	if (!starts_period(source, &nvidia->gauges_ns, GAUGES_NS) && !is_round)
		return 0;
	each_gpu(gpu, nvidia) {
		gpu->in_use &= !is_round;
		if (gpu->state == NVIDIA_ATTACHED)
			nvidia_read_gauges(nvidia, gpu);
	}
	return is_round ? read_round(nvidia) : 0;
}

/* Returns how many GPUs are not measured. */
static size_t set_status(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;
	size_t unmeasured = 0;
	struct error why;

	each_gpu(gpu, nvidia)
		if (gpu->state == NVIDIA_DETACHED && !unmeasured++)
			nvidia_explain(&source->snapshot, gpu->name.text, &why);
	if (unmeasured)
		error_print(&source->status, "%zu of %lld GPU%s not measured: %s", unmeasured,
			    PLURAL_ARGS(nvidia->count), why.text);
	else
		error_print(&source->status, "%lld GPU%s", PLURAL_ARGS(nvidia->count));
	return unmeasured;
}

static int nvidia_open(struct source *source)
{
	const struct options *options = source->options;
	struct nvidia *nvidia = calloc(1, sizeof(*nvidia));
	size_t unmeasured;
	int r;

	if (!nvidia)
		return -ENOMEM;
	*nvidia = (struct nvidia){ source, .round_ns = -1, .gauges_ns = -1, .procfs.fd = -1 };
	source->state = nvidia;
	source->max_gap_ns = ROUND_NS;
	r = find_gpus(nvidia);
	if (r < 0)
		return r;
	if (!nvidia->count)
		return error_set(&source->status, -ENODEV, "no GPU is bound to NVIDIA's driver");
	r = procfs_open(&nvidia->procfs, source);
	if (r < 0)
		return error_set(&source->status, r, "cannot read %s/proc: %s", options->root,
				 strerror(-r));
	orphans_init(&nvidia->orphans, &nvidia->procfs, options->pid);
	nvidia_tend(nvidia, options->list ? PATIENT_WAIT_NS : START_WAIT_NS);
	unmeasured = set_status(nvidia);
	source->measures_nothing = unmeasured == nvidia->count;
	if (options->list || !unmeasured || nvidia_is_attaching())
		return 0;
	if (source->required && source->measures_nothing)
		return -ELIBACC;
	if (!source->start_ns)
		message("nvidia: %s", source->status.text);
	return 0;
}

/* It does not shut NVML down, since that could hang. */
static void nvidia_close(struct source *source)
{
	struct nvidia *nvidia = source->state;

	if (!nvidia)
		return;
	nvidia_free_processes(nvidia);
	procfs_close(&nvidia->procfs);
	buffer_free(&nvidia->words);
	buffer_free(&nvidia->records);
	free(nvidia);
}

static void print_line(struct buffer *line)
{
	struct buffer safe = { 0 };

	escape_terminal(&safe, buffer_span(line));
	printf("  %s\n", buffer_text(&safe));
	buffer_free(&safe);
	buffer_clear(line);
}

static void list_gpu(const struct snapshot *snapshot, const struct nvidia_gpu *gpu,
		     struct buffer *line)
{
	struct span name =
		snapshot_data(snapshot, RECORD_NOTE, "%s", answer_name(gpu, "name").text);
	int64_t minor = nvidia_minor(snapshot, gpu->name.text);

	buffer_printf(line, "%s", gpu->name.text);
	if (minor >= 0)
		buffer_printf(line, " (nvidia%d)", (int)minor);
	if (gpu->state == NVIDIA_ASLEEP)
		buffer_printf(line, ": asleep; read only while it is awake");
	else if (gpu->state != NVIDIA_ATTACHED)
		buffer_printf(line, ": not measured");
	else if (span_field(name, "text", &name))
		buffer_printf(line, ": %.*s", SPAN_ARGS(name));
	print_line(line);
}

static void list_holders(const struct snapshot *snapshot, const struct entry *holders,
			 struct buffer *line)
{
	struct span pids = buffer_span(&holders->data);

	buffer_printf(line, "nvidia%s is held by", holders->name + strlen(NVIDIA_HOLDERS));
	for (size_t i = 0; i < words_count(pids); i++) {
		int pid = (int)words_get(pids, i);
		struct span comm = snapshot_data(snapshot, RECORD_FILE, "/proc/%d/comm", pid);

		buffer_printf(line, "%s %.*s (pid %d)", i ? "," : "",
			      SPAN_ARGS(process_parse_comm(comm)), pid);
	}
	print_line(line);
}

static void nvidia_list(struct source *source)
{
	const struct snapshot *snapshot = &source->snapshot;
	struct nvidia *nvidia = source->state;
	struct buffer line = { 0 };
	const struct entry *entry;
	struct span text = snapshot_data(snapshot, RECORD_NOTE, "library");

	if (text.size && span_field(text, "message", &text)) {
		buffer_printf(&line, "libnvidia-ml.so.1 was not loaded: %.*s", SPAN_ARGS(text));
		print_line(&line);
	}
	if (set_status(nvidia))
		nvidia_describe_processes(nvidia);
	each_gpu(gpu, nvidia)
		list_gpu(snapshot, gpu, &line);
	snapshot_each(entry, snapshot, NVIDIA_HOLDERS)
		list_holders(snapshot, entry, &line);
	buffer_free(&line);
}

const struct source_type nvidia_source = {
	.id = SOURCE_NVIDIA,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.open = nvidia_open,
	.sample = nvidia_sample,
	.close = nvidia_close,
	.list = nvidia_list,
};
