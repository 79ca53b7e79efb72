#include "analyze/sources/gpu/model/problems.h"

#include <stdio.h>

static const char *driver_name(const struct account *account)
{
	return account->driver ? account->driver : "the driver";
}

/* Adds the device to gpu_unmeasured_devices, and returns @kind for the problem that says why. */
static const char *unmeasured(struct gpu *gpu, const struct account *account, const char *kind)
{
	struct gpu_device *device = account->device;

	if (device->unmeasured_kind != kind)
		db_run(gpu->import->db,
		       "INSERT OR IGNORE INTO stored_gpu_unmeasured (recording, device, kind) VALUES (?, ?, ?)",
		       INT(gpu->import->recording), TEXT(device->name), TEXT(kind));
	device->unmeasured_kind = kind;
	return kind;
}

static void report_profiling_off(struct gpu *gpu, const struct account *account, int64_t from_ns,
				 int64_t to_ns)
{
	const struct gpu_device *device = account->device;

	gpu_problem(gpu, unmeasured(gpu, account, "profiling"), from_ns, to_ns,
		    "Busy time on %s is unknown, as %s's profiling was off. Record with "
		    "--enable-profiling, or write %d to "
		    "/sys/bus/platform/drivers/%s/%s/profiling to turn it on.",
		    device->name, account->driver, account->quirks->profiling_value,
		    account->driver, device->path.size ? device->name : "*");
}

void gpu_problem_unread(struct gpu *gpu, const struct account *account, int64_t from_ns,
			int64_t to_ns)
{
	char hint[128] = "";

	if (account->quirks->read_wakes_device)
		snprintf(hint, sizeof(hint),
			 " (an idle %s client is seldom read, since a read wakes the GPU)",
			 account->driver);
	gpu_problem(gpu, "unread", from_ns, to_ns,
		    "The work of a client %s on %s is unknown, as it does not lie "
		    "between two usable readings%s.",
		    account->label, account->device->name, hint);
}

void gpu_problem_unknown_work(struct gpu *gpu, const struct account *account,
			      const struct gpu_engine *engine, enum unknown_reason reason,
			      int64_t from_ns, int64_t to_ns)
{
	const char *device = account->device->name;

	switch (reason) {
	case REASON_NONE:
		break;
	case REASON_KEY_ABSENT:
		if (account->quirks->profiling_value)
			report_profiling_off(gpu, account, from_ns, to_ns);
		else
			gpu_problem(gpu, "missing_keys", from_ns, to_ns,
				    "Busy time on %s is unknown for some clients, as %s left it "
				    "out of fdinfo.",
				    device, driver_name(account));
		break;
	case REASON_MAYBE_NOT_COUNTING:
		gpu_problem(gpu, unmeasured(gpu, account, "profiling"), from_ns, to_ns,
			    "Busy time on %s is unknown: every counter was 0, which an early "
			    "panfrost also prints while profiling is off. Write 1 to "
			    "/sys/kernel/debug/dri/*/profile to turn it on.",
			    device);
		break;
	case REASON_RESET:
		gpu_problem(gpu, "counter_reset", from_ns, to_ns,
			    "The %s counter of a client %s on %s wrapped or restarted, "
			    "so its work in this interval is unknown.",
			    engine->name, account->label, device);
		break;
	case REASON_FELL:
		gpu_problem(gpu, "counter_reset", from_ns, to_ns,
			    "The %s counter of a client %s on %s fell and did not recover, "
			    "so its work is unknown. It restarted, or the readings are in the "
			    "wrong order.",
			    engine->name, account->label, device);
		break;
	case REASON_UNREAD:
		gpu_problem_unread(gpu, account, from_ns, to_ns);
		break;
	case REASON_BEFORE_FOUND:
		gpu_problem(gpu, "found_late", from_ns, to_ns,
			    "A client %s on %s had worked before it was found. That work is "
			    "left out, as it may be older than the recording.",
			    account->label, device);
		break;
	case REASON_AFTER_LAST_READING:
		gpu_problem(
			gpu, "closed", from_ns, to_ns,
			"A client %s on %s closed while it was working, so any work "
			"after its last reading is missing. To count all of it, let the program "
			"wait for one interval before it exits.",
			account->label, device);
		break;
	case REASON_UNFINISHED_JOB:
		gpu_problem(gpu, "unfinished_job", from_ns, to_ns,
			    "A client %s on %s may have had a job running at its last "
			    "reading, which %s counts only afterwards. To count it, record until "
			    "the job has ended and the program has waited for one interval.",
			    account->label, device, driver_name(account));
		break;
	}
}

void gpu_problem_standstill(struct gpu *gpu, const struct account *account, int64_t from_ns,
			    int64_t to_ns)
{
	int version = account->quirks->counts_running_job_since;

	gpu_problem(
		gpu, "long_job", from_ns, to_ns,
		"A client %s on %s had buffers in use while its counters stood still. Its work "
		"is estimated as 0, but may be all of this time: before Linux %d.%d, %s counts a "
		"job only when it leaves the GPU, and loses each full 224 s of it.",
		account->label, account->device->name, version / 1000, version % 1000,
		account->driver);
}

void gpu_problem_malformed_keys(struct gpu *gpu, const struct account *account)
{
	gpu_problem(gpu, "malformed", account->first_ns, account->last_ns,
		    "Some fdinfo keys on %s were not used, as their value or unit was not "
		    "understood (see gpu_keys) or a client had too many.",
		    account->device->name);
}

void gpu_problem_old_format(struct gpu *gpu, const struct account *account)
{
	gpu_problem(
		gpu, unmeasured(gpu, account, "old_format"), account->first_ns, account->last_ns,
		"Busy time on %s is unknown, as amdgpu before Linux 5.19 prints only "
		"percentages (see gpu_keys, where its 5.5%% means 5.05 %%). Use a later kernel.",
		account->device->name);
}

void gpu_problem_never_read(struct gpu *gpu, const struct account *account)
{
	gpu_problem(gpu, unmeasured(gpu, account, "no_usage"), account->first_ns, account->last_ns,
		    "The use of %s is unknown: reading %s's fdinfo can crash the kernel, so it is "
		    "not read.",
		    account->device->name, account->driver);
}

void gpu_problem_no_engines(struct gpu *gpu, const struct account *account, bool has_drm_keys)
{
	if (has_drm_keys && account->quirks->profiling_value)
		report_profiling_off(gpu, account, account->first_ns, account->last_ns);
	else
		gpu_problem(gpu, unmeasured(gpu, account, "no_usage"), account->first_ns,
			    account->last_ns,
			    "Busy time%s on %s is unknown, as %s reports none in fdinfo on this "
			    "kernel.",
			    account->device->load.counted ? " by client" : "",
			    account->device->name, driver_name(account));
}

void gpu_problem_garbled_text(struct gpu *gpu, int pid)
{
	gpu_problem(gpu, "malformed", gpu->starting ? gpu->now_ns : gpu->sample_ns, gpu->now_ns,
		    "An fdinfo text of process %d was not used, as no line of it has the form "
		    "'drm-KEY: VALUE'. Remove anything before the keys, such as a mail's '> '.",
		    pid);
}
