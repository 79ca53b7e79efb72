#include "format/nvidia/answers.h"

#include "format/gpu/throttle.h"

#include <inttypes.h>

/* A link whose speed is not known is taken for the fastest there is. */
#define FASTEST_LINK ((struct pci_link){ 64, 16 })

const char *const nvidia_state_names[NVIDIA_STATES] = { "detached", "attached", "resting",
							"asleep" };
const char *const nvidia_list_names[NVIDIA_LISTS] = { "compute_processes", "graphics_processes",
						      "mps_processes" };

static struct span field_of(struct span text, const char *key)
{
	struct span value;

	return text.size && span_field(text, key, &value) ? value : span_of("");
}

enum nvidia_state nvidia_state(const struct snapshot *snapshot, const char *address)
{
	struct span name =
		field_of(snapshot_data(snapshot, RECORD_NOTE, NVIDIA_GPUS "%s", address), "state");

	for (int state = 0; state < NVIDIA_STATES; state++)
		if (span_is(name, nvidia_state_names[state]))
			return state;
	return NVIDIA_DETACHED;
}

struct nvidia_answer nvidia_parse_answer(struct span data)
{
	struct nvidia_answer answer = { -1 };

	if (words_count(data))
		answer.status = (int64_t)MIN(words_get(data, 0), INT32_MAX);
	if (answer.status == NVML_OK)
		answer.words = (struct span){ data.data + 8, data.size - 8 };
	return answer;
}

struct nvidia_answer nvidia_answer(const struct snapshot *snapshot, const char *address,
				   const char *call)
{
	return nvidia_parse_answer(
		snapshot_data(snapshot, RECORD_COUNTS, NVIDIA_GPUS "%s/%s", address, call));
}

bool nvidia_has_lists(const struct snapshot *snapshot, const char *address)
{
	for (size_t i = 0; i < NVIDIA_LISTS; i++) {
		int64_t status = nvidia_answer(snapshot, address, nvidia_list_names[i]).status;

		/* A GPU without graphics or MPS has no such processes. */
		if (status != NVML_OK &&
		    (!i || (status != NVML_UNSUPPORTED && status != NVML_NO_FUNCTION)))
			return false;
	}
	return true;
}

bool nvidia_has_mig(const struct snapshot *snapshot, const char *address)
{
	return words_get(nvidia_answer(snapshot, address, "mig_mode").words, 0) != 0;
}

size_t nvidia_process_size(struct span driver_version)
{
	struct span part;
	uint64_t minor;

	if (!span_eat(&driver_version, "535."))
		return sizeof(struct nvml_process);
	span_cut(&driver_version, '.', &part);
	return !span_to_u64(part, 10, &minor) && minor >= 43 && minor <= 86
		       ? 32
		       : sizeof(struct nvml_process);
}

int nvidia_throttle_reasons(uint64_t nvml_reasons)
{
	int reasons = 0;

	if (nvml_reasons & (NVML_REASON_POWER_CAP | NVML_REASON_POWER_BRAKE))
		reasons |= THROTTLE_POWER;
	if (nvml_reasons & (NVML_REASON_SOFTWARE_THERMAL | NVML_REASON_HARDWARE_THERMAL))
		reasons |= THROTTLE_THERMAL;
	/* The hardware's slowdown is set together with its cause, where that has a bit. */
	if (nvml_reasons & (NVML_REASON_HARDWARE_THERMAL | NVML_REASON_POWER_BRAKE))
		nvml_reasons &= ~(uint64_t)NVML_REASON_HARDWARE;
	if (nvml_reasons & (NVML_REASON_HARDWARE | NVML_REASON_APPLICATION_CLOCKS |
			    NVML_REASON_SYNC_BOOST | NVML_REASON_DISPLAY))
		reasons |= THROTTLE_OTHER;
	return reasons;
}

int64_t nvidia_wrap_ns(const struct snapshot *snapshot, int64_t address)
{
	struct pci_link link = pci_link_load(snapshot, address, "max");

	if (!(link.gt_per_s >= 1))
		link = FASTEST_LINK;
	return (int64_t)(NVIDIA_WRAP_BYTES * 1e9 / pci_link_bytes_per_s(link));
}

static bool is_only_gpu(const struct snapshot *snapshot, const char *address)
{
	const struct entry *entry;

	snapshot_each(entry, snapshot, NVIDIA_GPUS)
		if (strncmp(entry->name + strlen(NVIDIA_GPUS), address, strlen(address)) != 0)
			return false;
	return true;
}

int64_t nvidia_minor(const struct snapshot *snapshot, const char *address)
{
	struct span text = snapshot_data(snapshot, RECORD_FILE, NVIDIA_INFORMATION, address);
	int64_t minor;

	if (!span_to_i64(field_of(text, "Device Minor"), &minor) && minor >= 0)
		return minor;
	return is_only_gpu(snapshot, address) ? NVIDIA_ANY_MINOR : -1;
}

int64_t nvidia_holders_minor(const struct entry *holders)
{
	uint64_t minor;

	if (span_to_u64(span_basename(span_of(holders->name)), 10, &minor) < 0 || minor > 255)
		return -1;
	return (int64_t)minor;
}

/* The status of the start of NVML if that failed, and else of the GPU's handle. */
static int64_t attach_status(const struct snapshot *snapshot, const char *address)
{
	int64_t status = nvidia_parse_answer(snapshot_data(snapshot, RECORD_COUNTS, "init")).status;

	return status > NVML_OK ? status : nvidia_answer(snapshot, address, "handle").status;
}

static bool library_is(const struct snapshot *snapshot, const char *result)
{
	return span_is(field_of(snapshot_data(snapshot, RECORD_NOTE, "library"), "result"), result);
}

bool nvidia_is_starting(const struct snapshot *snapshot, const char *address)
{
	return !library_is(snapshot, "static") && !library_is(snapshot, "failed") &&
	       attach_status(snapshot, address) <= NVML_OK;
}

const char *nvidia_status_text(int64_t status)
{
	switch (status) {
	case NVML_UNSUPPORTED:
	case NVML_NO_FUNCTION:
		return "this GPU or driver does not support the call";
	case NVML_DENIED:
	case NVML_NOT_FOUND:
	case NVML_BLOCKED:
		return "NVML has no access to it. Record as root, and give a container all GPUs";
	case NVML_NO_DRIVER:
		return "NVML cannot reach the driver. See that /dev/nvidiactl exists and that "
		       "nvidia-smi works here";
	case NVML_LOST:
		return "it has fallen off the bus. The kernel's log may say why; it needs a reset or a reboot";
	case NVML_NEEDS_RESET:
		return "it needs a reset, as with nvidia-smi --gpu-reset";
	case NVML_MISMATCH:
		return "libnvidia-ml.so.1 is of another version than the loaded driver. Reboot after "
		       "an upgrade, or install the library of the loaded version";
	default:
		return "NVML failed. See whether nvidia-smi works here";
	}
}

void nvidia_explain(const struct snapshot *snapshot, const char *address, struct error *why)
{
	int64_t status = attach_status(snapshot, address);

	if (library_is(snapshot, "static"))
		error_print(why,
			    "the static recorder cannot load NVIDIA's library. Record with the "
			    "ordinary pcap-rec");
	else if (library_is(snapshot, "failed"))
		error_print(
			why,
			"libnvidia-ml.so.1 could not be loaded. Install the driver's package that "
			"has it, or give a container NVIDIA's `utility` capability");
	else if (status <= NVML_OK)
		error_print(why,
			    "NVML has not finished starting. If that lasts, the kernel's log may "
			    "show a hung driver");
	else
		error_print(why, "%s (NVML error %" PRId64 ")", nvidia_status_text(status), status);
}
