/*
 * Starting NVML and getting a handle can take seconds, and no call has a time limit. So a thread of
 * its own does both, and the sampler takes its result in a later frame.
 *
 * A handle wakes a GPU and keeps it awake. So a sleeping GPU gets none. If a GPU that can sleep has
 * been idle for a while, it *rests*: we shut NVML down, and start it again for the other GPUs only.
 * The rest ends when the GPU falls asleep, when a process opens it, or after REST_NS. In the last
 * case something else keeps it awake, so the next rest comes much later.
 */
#include "capture/sources/nvidia/nvidia.h"

#define RETRY_NS (30 * NS_PER_S)
#define IDLE_NS (5 * NS_PER_S)
#define REST_NS (30 * NS_PER_S)
#define LONG_IDLE_NS (5 * NS_PER_MINUTE)

struct text_answer {
	int status;
	char text[NVML_TEXT_SIZE + 1];
};

struct handle_request {
	struct pci_name address; /* empty if this GPU is not wanted */
	int status;
	void *handle;
	struct text_answer name, uuid;
};

/*
 * The thread owns this while it is @running. It is static, because a thread that hangs outlives the
 * source.
 */
static struct {
	struct monitor monitor;
	bool running, has_result;
	bool is_started; /* NVML is */
	int load_error, init_status;
	struct error load_message;
	struct text_answer driver;
	struct handle_request requests[NVIDIA_MAX_GPUS];
} attacher;

static void init_monitor(void)
{
	monitor_init(&attacher.monitor);
}

static void get_handle(struct handle_request *request)
{
	request->status = nvml_handle(request->address.text, &request->handle);
	if (request->status != NVML_OK)
		return;
	request->name.status = nvml_text(CALL_NAME, request->handle, request->name.text);
	request->uuid.status = nvml_text(CALL_UUID, request->handle, request->uuid.text);
}

static void *attach(void *arg UNUSED)
{
	attacher.load_error = nvml_load(&attacher.load_message);
	if (!attacher.load_error && !attacher.is_started) {
		attacher.init_status = nvml_init();
		attacher.is_started = attacher.init_status == NVML_OK;
		if (attacher.is_started)
			attacher.driver.status = nvml_driver_version(attacher.driver.text);
	}
	for (size_t i = 0; attacher.is_started && i < NVIDIA_MAX_GPUS; i++)
		if (attacher.requests[i].address.text[0])
			get_handle(&attacher.requests[i]);
	monitor_lock(&attacher.monitor);
	attacher.running = false;
	attacher.has_result = true;
	monitor_wake(&attacher.monitor);
	monitor_unlock(&attacher.monitor);
	return NULL;
}

/* Returns whether the thread is still running after @wait_ns. */
static bool wait_for_attacher(int64_t wait_ns)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int64_t deadline_ns = deadline_in(wait_ns);
	bool running;

	pthread_once(&once, init_monitor);
	monitor_lock(&attacher.monitor);
	while (attacher.running && wait_ns && monitor_wait(&attacher.monitor, deadline_ns))
		;
	running = attacher.running;
	monitor_unlock(&attacher.monitor);
	return running;
}

bool nvidia_is_attaching(void)
{
	return wait_for_attacher(0);
}

static void start_attacher(struct nvidia *nvidia)
{
	bool any = false;
	pthread_t thread;

	each_gpu(gpu, nvidia) {
		struct handle_request *request = &attacher.requests[gpu - nvidia->gpus];

		request->address.text[0] = '\0';
		if (gpu->state != NVIDIA_DETACHED || nvidia->source->t_ns < gpu->attach_ns)
			continue;
		*request = (struct handle_request){ gpu->name };
		gpu->attach_ns = nvidia->source->t_ns + RETRY_NS;
		any = true;
	}
	if (!any)
		return;
	attacher.running = true;
	if (thread_start(&thread, "nvidia-attach", attach, NULL) < 0)
		attacher.running = false;
	else
		pthread_detach(thread);
}

static void record_text(struct source *source, const char *name, const struct text_answer *answer)
{
	source_note(source, name, "status: %d\ntext: %s\n", answer->status,
		    answer->status == NVML_OK ? answer->text : "");
}

static void set_state(struct nvidia *nvidia, struct nvidia_gpu *gpu, enum nvidia_state state)
{
	struct answer_name name = answer_name(gpu, "");

	if (gpu->state == NVIDIA_ATTACHED && state != NVIDIA_ATTACHED)
		source_gone_below(nvidia->source, name.text);
	nvidia->round_is_due |= state != gpu->state;
	gpu->state = state;
	name.text[strlen(name.text) - 1] = '\0';
	source_note(nvidia->source, name.text, "state: %s\n", nvidia_state_names[state]);
}

static void take_handle(struct nvidia *nvidia, struct nvidia_gpu *gpu,
			const struct handle_request *request)
{
	struct source *source = nvidia->source;

	answer_begin(nvidia, request->status);
	answer_record(nvidia, gpu, "handle", false);
	if (request->status != NVML_OK)
		return;
	gpu->handle = request->handle;
	gpu->busy_ns = source->t_ns;
	gpu->counts_bytes = false;
	gpu->load_seen_us = clock_ns(CLOCK_REALTIME) / NS_PER_US;
	set_state(nvidia, gpu, NVIDIA_ATTACHED);
	record_text(source, answer_name(gpu, "name").text, &request->name);
	record_text(source, answer_name(gpu, "uuid").text, &request->uuid);
	source_describe(source, PCI_DEVICES "%s/max_link_speed", gpu->name.text);
	source_describe(source, PCI_DEVICES "%s/max_link_width", gpu->name.text);
}

static void take_result(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;
	char status[8];

	attacher.has_result = false;
	if (attacher.load_error) {
		source_note(source, "library", "result: %s\nmessage: %s\n",
			    attacher.load_error == -ENOSYS ? "static" : "failed",
			    attacher.load_message.text);
		return;
	}
	source_note(source, "library", "result: loaded\n");
	store_le64(status, (unsigned)attacher.init_status);
	source_update(source, RECORD_COUNTS, "init", (struct span){ status, sizeof(status) });
	if (!attacher.is_started)
		return;
	record_text(source, "driver", &attacher.driver);
	nvidia->process_size = nvidia_process_size(span_of(attacher.driver.text));
	each_gpu(gpu, nvidia)
		if (attacher.requests[gpu - nvidia->gpus].address.text[0])
			take_handle(nvidia, gpu, &attacher.requests[gpu - nvidia->gpus]);
}

/* NVML cannot let go of a single GPU, so the others are attached again afterwards. */
static void release(struct nvidia *nvidia, struct nvidia_gpu *idle)
{
	nvml_shutdown();
	attacher.is_started = false;
	each_gpu(gpu, nvidia) {
		if (gpu->state != NVIDIA_ATTACHED)
			continue;
		set_state(nvidia, gpu, gpu == idle ? NVIDIA_RESTING : NVIDIA_DETACHED);
		gpu->attach_ns = gpu == idle ? nvidia->source->t_ns + REST_NS : 0;
	}
}

void nvidia_end_rest(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	gpu->attach_ns = 0;
	set_state(nvidia, gpu, NVIDIA_DETACHED);
}

static bool is_asleep(struct nvidia *nvidia, const struct nvidia_gpu *gpu)
{
	struct source *source = nvidia->source;
	struct span status;

	if (source->options->wake_sensors || (!gpu->can_sleep && gpu->state == NVIDIA_ATTACHED))
		return false;
	source_describe(source, PCI_DEVICES "%s/power/runtime_status", gpu->name.text);
	status = snapshot_data(&source->snapshot, RECORD_FILE,
			       PCI_DEVICES "%s/power/runtime_status", gpu->name.text);
	return span_eat(&status, "suspend");
}

static bool is_any_in_use(const struct nvidia *nvidia)
{
	for (size_t i = 0; i < nvidia->count; i++)
		if (nvidia->gpus[i].state == NVIDIA_ATTACHED && nvidia->gpus[i].in_use)
			return true;
	return false;
}

static void tend_gpu(struct nvidia *nvidia, struct nvidia_gpu *gpu, bool may_release)
{
	int64_t t_ns = nvidia->source->t_ns;

	if (is_asleep(nvidia, gpu)) {
		if (gpu->state == NVIDIA_ATTACHED && may_release)
			release(nvidia, gpu);
		gpu->patience_ns = 0;
		set_state(nvidia, gpu, NVIDIA_ASLEEP);
	} else if (gpu->state == NVIDIA_ASLEEP) {
		nvidia_end_rest(nvidia, gpu);
	} else if (gpu->state == NVIDIA_RESTING && t_ns >= gpu->attach_ns) {
		gpu->patience_ns = LONG_IDLE_NS;
		nvidia_end_rest(nvidia, gpu);
	} else if (gpu->state == NVIDIA_DETACHED) {
		set_state(nvidia, gpu, NVIDIA_DETACHED);
	} else if (gpu->state == NVIDIA_ATTACHED) {
		/* A rest interrupts the measuring of every GPU, so all of them must be idle. */
		if (!gpu->can_sleep || is_any_in_use(nvidia))
			gpu->busy_ns = t_ns;
		if (may_release && t_ns - gpu->busy_ns >= MAX(gpu->patience_ns, IDLE_NS))
			release(nvidia, gpu);
	}
}

void nvidia_tend(struct nvidia *nvidia, int64_t wait_ns)
{
	bool is_free = !nvidia_is_attaching();

	if (is_free && attacher.has_result)
		take_result(nvidia);
	each_gpu(gpu, nvidia)
		tend_gpu(nvidia, gpu, is_free);
	if (!is_free)
		return;
	start_attacher(nvidia);
	if (wait_ns && !wait_for_attacher(wait_ns) && attacher.has_result)
		take_result(nvidia);
}
