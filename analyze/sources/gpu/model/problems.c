#include "analyze/sources/gpu/model/problems.h"

#include <inttypes.h>

/* Mali drivers print no counters until this value is in their `profiling` file. */
static const struct knob {
	const char *driver;
	int value;
} knobs[] = {
	{ "panfrost", 1 },
	{ "panthor", 3 },
};

static const char *driver_of(const struct client *client)
{
	return client->driver ? client->driver : "the driver";
}

static bool explain_profiling(struct gpu *gpu, const struct client *client, int64_t from_ns,
			      int64_t to_ns)
{
	const struct device *device = client->device;

	for (size_t i = 0; i < COUNT_OF(knobs); i++) {
		if (!client_driver_is(client, knobs[i].driver))
			continue;
		gpu_problem(gpu, "profiling", from_ns, to_ns,
			    "Busy time on %s is unknown, as %s's profiling was off. Record with "
			    "--enable-profiling, or write %d to "
			    "/sys/bus/platform/drivers/%s/%s/profiling to turn it on.",
			    device->name, client->driver, knobs[i].value, client->driver,
			    device->path.size ? device->name : "*");
		return true;
	}
	return false;
}

void explain_unread(struct gpu *gpu, const struct client *client, int64_t from_ns, int64_t to_ns)
{
	gpu_problem(gpu, "unread", from_ns, to_ns,
		    "The work of client %" PRId64
		    " on %s is unknown, as it does not lie between two "
		    "usable readings%s.",
		    client->id, client->device->name,
		    client_driver_is(client, "xe")
			    ? " (an idle xe client is seldom read, since a read wakes the GPU)"
			    : "");
}

void explain_doubt(struct gpu *gpu, const struct client *client, const struct engine *engine,
		   const struct work *span)
{
	if (span->doubt == DOUBT_RESET)
		gpu_problem(gpu, "counter_reset", span->from_ns, span->to_ns,
			    "The %s counter of client %" PRId64
			    " on %s wrapped or restarted, so its "
			    "work in this interval is unknown.",
			    engine->name, client->id, client->device->name);
	else if (span->doubt == DOUBT_FELL)
		gpu_problem(gpu, "counter_reset", span->from_ns, span->to_ns,
			    "The %s counter of client %" PRId64 " on %s fell and did not recover, "
			    "so its work is unknown. It restarted, or the readings are in the "
			    "wrong order.",
			    engine->name, client->id, client->device->name);
	else if (span->doubt == DOUBT_ZEROS)
		gpu_problem(gpu, "profiling", span->from_ns, span->to_ns,
			    "Busy time on %s is unknown: every counter was 0, which this kernel's "
			    "panfrost also prints while profiling is off. Write 1 to "
			    "/sys/kernel/debug/dri/*/profile to turn it on.",
			    client->device->name);
	else if (span->doubt == DOUBT_UNREAD)
		explain_unread(gpu, client, span->from_ns, span->to_ns);
	else if (span->doubt == DOUBT_ABSENT &&
		 !explain_profiling(gpu, client, span->from_ns, span->to_ns))
		gpu_problem(
			gpu, "missing_keys", span->from_ns, span->to_ns,
			"Busy time on %s is unknown for some clients, as %s left it out of fdinfo.",
			client->device->name, driver_of(client));
}

void explain_unread_exit(struct gpu *gpu, const struct client *client)
{
	if (client->series.count || client_driver_is(client, "xe"))
		explain_unread(gpu, client, MAX(client->settled_ns, gpu->unbroken_ns),
			       client->left_ns);
}

/* Whether a client that has shown no engine might have worked. */
static bool may_have_worked(const struct client *client)
{
	const struct device *device = client->device;

	/* amdgpu leaves out idle engines, and xe is not read while it sleeps. */
	if (client_driver_is(client, "amdgpu")
		    ? client->was_complete
		    : client_driver_is(client, "xe") && !client->has_text)
		return false;
	/* A display controller has only a card node. */
	if (device->has_card_node && !device->has_other_node)
		return false;
	/* Beside clients that do report, one without a key is an O_PATH descriptor. */
	return client->has_drm_keys || !client->has_text || !device->engines.count;
}

void explain_client(struct gpu *gpu, const struct client *client)
{
	int64_t from_ns = client->first_ns, to_ns = client->last_ns;
	const char *device = client->device->name;

	if (client->is_malformed)
		gpu_problem(gpu, "malformed", from_ns, to_ns,
			    "Some fdinfo keys on %s were not used, as their value or unit was not "
			    "understood (see gpu_keys) or a client had too many.",
			    device);
	if (client->series.count)
		return;
	if (client->old_amdgpu)
		gpu_problem(gpu, "old_format", from_ns, to_ns,
			    "Busy time on %s is unknown, as amdgpu before Linux 5.19 prints only "
			    "percentages (see gpu_keys). Use a later kernel.",
			    device);
	else if (client_driver_is(client, "pvrsrvkm"))
		gpu_problem(gpu, "no_usage", from_ns, to_ns,
			    "The use of %s is unknown: reading pvrsrvkm's fdinfo can crash the "
			    "kernel, so it is not read.",
			    device);
	else if (may_have_worked(client) &&
		 !(client->has_drm_keys && explain_profiling(gpu, client, from_ns, to_ns)))
		gpu_problem(
			gpu, "no_usage", from_ns, to_ns,
			"Busy time on %s is unknown, as %s reports none in fdinfo on this kernel.",
			device, driver_of(client));
}

void explain_garbled(struct gpu *gpu, int pid)
{
	gpu_problem(gpu, "malformed", gpu->starting ? gpu->now_ns : gpu->sample_ns, gpu->now_ns,
		    "An fdinfo text of process %d was not used, as no line of it has the form "
		    "'drm-KEY: VALUE'. Remove anything before the keys, such as a mail's '> '.",
		    pid);
}
