#include "analyze/sources/nvidia/nvidia.h"

#include "analyze/sources/pcie/device_bytes.h"

#include <inttypes.h>

#define MAX_CALL_US (3600 * INT64_C(1000000))

void nvidia_link_poll(struct nvidia *nvidia, struct nvidia_gpu *gpu, const struct record *record)
{
	struct nvidia_link *link = &gpu->link;
	struct nvidia_poll poll = { .ended_ns = record->time_ns };
	struct span words = { 0 };

	if (record->kind == RECORD_COUNTS)
		words = nvidia_parse_answer(record->data).words;
	poll.worked = words_count(words) >= POLL_WORDS;
	poll.began_ns = poll.ended_ns -
			(int64_t)MIN(words_get(words, POLL_TOOK_US), MAX_CALL_US) * NS_PER_US;
	poll.sent = words_get(words, POLL_SENT);
	poll.received = words_get(words, POLL_RECEIVED);

	if (!poll.worked || !link->poll.worked) {
		link->failed = true;
	} else {
		link->may_have_wrapped |= poll.ended_ns - link->poll.began_ns >= link->wrap_ns;
		link->sent += (uint32_t)(poll.sent - link->poll.sent);
		link->received += (uint32_t)(poll.received - link->poll.received);
	}
	link->poll = poll;
	if (poll.worked && !link->counter)
		link->counter = device_bytes_counter(nvidia->bytes,
						     &(struct device_counter){ gpu->name, "nvml" });
}

static double capacity_of(const struct nvidia *nvidia, const struct nvidia_gpu *gpu,
			  const char *which)
{
	return pci_link_bytes_per_s(
		pci_link_load(nvidia->snapshot, pci_parse_address(span_of(gpu->name)), which));
}

void nvidia_link_start_period(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	struct nvidia_link *link = &gpu->link;
	struct span replays = nvidia_answer(nvidia->snapshot, gpu->name, "replays").words;

	link->first_poll_ns = link->poll.ended_ns;
	link->sent = link->received = 0;
	link->failed = !link->poll.worked;
	link->may_have_wrapped = false;
	link->wrap_ns = nvidia_wrap_ns(nvidia->snapshot, pci_parse_address(span_of(gpu->name)));
	link->capacity = capacity_of(nvidia, gpu, "current");
	link->replays =
		words_count(replays) ? (int64_t)(words_get(replays, 0) & INT64_MAX) : UNKNOWN;
}

static void report_failure(struct nvidia *nvidia, const struct nvidia_gpu *gpu, int64_t to_ns)
{
	int64_t status = nvidia_answer(nvidia->snapshot, gpu->name, "pcie_bytes").status;

	/* A GPU that is lost or not attached has a row that says so. */
	if (period_was_only(gpu, NVIDIA_ATTACHED) && status > NVML_OK && status != NVML_LOST)
		period_problem(nvidia, "no_pcie_bytes", to_ns,
			       "The PCIe bytes of %s are unknown: %s (NVML error %" PRId64
			       "). Counting them takes about NVML 12.5 or later.",
			       gpu->name, nvidia_status_text(status), status);
}

/* Fills in the amounts of a period in which every poll worked, unless they cannot be trusted. */
static void measure(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
		    struct device_interval *interval)
{
	const struct nvidia_link *link = &gpu->link;
	int64_t to_ns = interval->t_ns + interval->dt_ns;
	int64_t elapsed_ns = MAX(link->poll.ended_ns - link->first_poll_ns, 1);
	double most = (double)MAX(link->sent, link->received);

	if (link->may_have_wrapped) {
		period_problem(
			nvidia, "wrap", to_ns,
			"The PCIe bytes of %s are unknown, as two reads were so far apart that "
			"its 32-bit counters could have wrapped unseen. Give the recorder a "
			"higher priority, as with chrt.",
			gpu->name);
	} else if (most >
		   NVIDIA_WRAP_BYTES * (0.1 + 1.1 * (double)elapsed_ns / (double)link->wrap_ns)) {
		period_problem(
			nvidia, "counter_reset", to_ns,
			"The PCIe bytes of %s are unknown, as its counters rose by more than "
			"its link can carry.",
			gpu->name);
	} else {
		interval->to_host = link->sent;
		interval->to_device = link->received;
		interval->skew_ns = elapsed_ns - interval->dt_ns;
		/* The link slows down while it is idle, so it may have been faster in between. */
		if (most * 1e9 > interval->link_bytes_per_s * (double)elapsed_ns)
			interval->link_bytes_per_s = capacity_of(nvidia, gpu, "max");
	}
}

void nvidia_link_end_period(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t to_ns)
{
	const struct nvidia_link *link = &gpu->link;
	double capacity = capacity_of(nvidia, gpu, "current");
	struct device_interval interval = { nvidia->round_ns, to_ns - nvidia->round_ns, UNKNOWN,
					    UNKNOWN,
					    .link_bytes_per_s = MAX(link->capacity, capacity) };

	if (period_was_only(gpu, NVIDIA_ASLEEP))
		interval.to_device = interval.to_host = 0;
	else if (link->failed)
		report_failure(nvidia, gpu, to_ns);
	else if (link->poll.ended_ns > link->first_poll_ns)
		measure(nvidia, gpu, &interval);
	if (link->counter)
		device_bytes_add(nvidia->bytes, link->counter, &interval);
}

void nvidia_link_count_replays(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t to_ns)
{
	struct span words = nvidia_answer(nvidia->snapshot, gpu->name, "replays").words;
	int64_t replays = (int64_t)(words_get(words, 0) & INT64_MAX);

	if (gpu->link.replays != UNKNOWN && replays > gpu->link.replays)
		db_run(nvidia->import->db,
		       "INSERT INTO stored_pcie_errors"
		       " (recording, t_ns, dt_ns, address, severity, kind, count, label)"
		       " VALUES (?, ?, ?, ?, 'correctable', 'Replay', ?, 'nvidia')",
		       INT(nvidia->import->recording), INT(nvidia->round_ns),
		       INT(to_ns - nvidia->round_ns), TEXT(gpu->name),
		       INT(MIN(replays - gpu->link.replays, UINT32_MAX)));
}

void nvidia_link_unknown(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t from_ns,
			 int64_t to_ns)
{
	if (gpu->link.counter)
		device_bytes_add(
			nvidia->bytes, gpu->link.counter,
			&(struct device_interval){ from_ns, to_ns - from_ns, UNKNOWN, UNKNOWN });
}
