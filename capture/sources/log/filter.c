#include "capture/sources/log/filter.h"

#include "capture/core/gpu_devices.h"

#define LIST_EVERY_NS NS_PER_S
/*
 * Each message of each device may come BURST times at once, and then once in every REFILL_NS. So a
 * storm of one message cannot crowd out another. A device's other warnings count as one message.
 */
#define BURST 100
#define REFILL_NS (10 * NS_PER_S)

static int add_gpu(struct source *source, const char *link, void *arg)
{
	struct log_filter *filter = arg;
	struct file_name name = link_basename(source->root_fd, link + 1);

	return MIN(snapshot_apply(&filter->gpus, &(struct record){ RECORD_NOTE, name.text }, NULL),
		   0);
}

void log_filter_list_gpus(struct log_filter *filter, struct source *source)
{
	source_glob(source, "/sys/class/drm/*/device", add_gpu, filter);
	source_glob(source, "/sys/class/accel/*/device", add_gpu, filter);
}

static bool is_listed(const struct log_filter *filter, struct span device)
{
	return map_get(&filter->gpus.by_name, device);
}

static bool is_from_our_hardware(struct log_filter *filter, struct source *source,
				 const struct kmsg_line *line, struct span device)
{
	struct span rest = line->text, driver;

	if (!device.size)
		return false;
	if (span_next_word(&rest, &driver) &&
	    (span_is(driver, "pcieport") || driver_is_for_gpu(driver)))
		return true;
	/* The device may be a GPU that has appeared since the last look. */
	if (!is_listed(filter, device) && now_ns() - filter->listed_ns >= LIST_EVERY_NS) {
		filter->listed_ns = now_ns();
		log_filter_list_gpus(filter, source);
	}
	return is_listed(filter, device);
}

static bool spend_budget(struct log_filter *filter, size_t message, struct span device,
			 int64_t time_ns)
{
	/* Two messages of one device never share a budget. */
	int64_t *until_ns =
		&filter->spent_until_ns[(hash_bytes(device, 0) + message) % FILTER_BUDGETS];

	if (*until_ns - time_ns > (BURST - 1) * REFILL_NS)
		return false;
	*until_ns = MAX(*until_ns, time_ns) + REFILL_NS;
	return true;
}

/* A process's name can look like an address, and must stay as it is. */
static void add_text(struct buffer *out, struct span text, struct span comm)
{
	if (comm.data) {
		kmsg_hide_addresses(out, (struct span){ text.data, comm.data - text.data });
		buffer_add(out, comm.data, comm.size);
		span_skip(&text, comm.data + comm.size - text.data);
	}
	kmsg_hide_addresses(out, text);
}

enum log_verdict log_filter_apply(struct log_filter *filter, struct source *source,
				  const struct kmsg_line *line, struct buffer *out)
{
	struct span device = kmsg_device(line), text = line->text;
	struct log_match match;

	if (!line->from_kernel)
		return LOG_UNRELATED;
	if (!log_message_find(text, &match)) {
		if (line->level > KMSG_WARNING ||
		    !is_from_our_hardware(filter, source, line, device))
			return LOG_UNRELATED;
		match = (struct log_match){ .index = LOG_MESSAGES_MOST };
	}
	if (!spend_budget(filter, match.index, match.pci_slot.size ? match.pci_slot : device,
			  line->time_ns))
		return LOG_IN_STORM;
	if (match.message && (match.message->flags & LOG_CUT))
		text = match.text;
	buffer_add(out, line->head.data, line->head.size);
	add_text(out, text, match.comm);
	buffer_printf(out, "\n%.*s", SPAN_ARGS(line->properties));
	return match.message && log_message_is_fault(match.message) ? LOG_KEPT_FAULT : LOG_KEPT;
}

void log_filter_free(struct log_filter *filter)
{
	snapshot_free(&filter->gpus);
}
