#include "analyze/sources/nvidia/nvidia.h"

#include "format/gpu/cgroup.h"
#include "format/gpu/process.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

/* Below this load of its own, a GPU without a sample of any process counts as idle. */
#define IDLE_LOAD 0.05
/* The driver samples the processes at least once a second, so a sample stands for this long. */
#define SAMPLE_LIFE_NS (1500 * NS_PER_MS)
#define MPS_LIST 2 /* in nvidia_list_names */

static const char *const engine_names[NVIDIA_ENGINES] = { "sm", "enc", "dec" };
static const size_t engine_words[NVIDIA_ENGINES] = { LOAD_SM, LOAD_ENCODER, LOAD_DECODER };

/* Where a period's shares come from. */
enum share_basis {
	SHARES_UNKNOWN,
	SHARES_IDLE,
	SHARES_SAMPLED,
	SHARES_AS_BEFORE,
};

void nvidia_engines_store(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	for (size_t i = 0; i < NVIDIA_ENGINES; i++) {
		gpu->rows[i].engine_id = gpu->engine_ids[i] = nvidia_new_id(nvidia);
		db_run(nvidia->import->db,
		       "INSERT INTO stored_gpu_engines"
		       " (engine_id, recording, device, driver, engine, estimated)"
		       " VALUES (?, ?, ?, 'nvidia', ?, 1)",
		       INT(gpu->engine_ids[i]), INT(nvidia->import->recording), TEXT(gpu->name),
		       TEXT(engine_names[i]));
	}
}

static struct span process_file(const struct nvidia *nvidia, int64_t pid, const char *name)
{
	return snapshot_data(nvidia->snapshot, RECORD_FILE, "/proc/%" PRId64 "/%s", pid, name);
}

/* A pid whose start time has changed is a new process, and so a new client. */
static struct nvidia_client *client_get(struct nvidia *nvidia, struct nvidia_gpu *gpu,
					uint64_t word)
{
	int64_t pid = (int64_t)MIN(word, UINT32_MAX);
	struct nvidia_client *client = NULL;
	struct process_stat stat;
	struct span cgroup;

	if (process_parse_stat(process_file(nvidia, pid, "stat"), &stat) < 0)
		stat = (struct process_stat){ .start_ns = UNKNOWN, .parent = UNKNOWN };
	for (size_t i = 0; i < gpu->clients.count && !client; i++) {
		struct nvidia_client *known = gpu->clients.items[i];

		if (known->pid == pid && (known->start_ns == stat.start_ns ||
					  known->start_ns == UNKNOWN || stat.start_ns == UNKNOWN))
			client = known;
	}
	if (!client) {
		client = *APPEND(gpu->clients) = allocate(sizeof(*client));
		*client = (struct nvidia_client){ nvidia_new_id(nvidia),
						  pid,
						  UNKNOWN,
						  UNKNOWN,
						  .first_ns = nvidia->gpu.now_ns,
						  .memory = UNKNOWN };
		for (size_t i = 0; i < NVIDIA_ENGINES; i++)
			client->rows[i] = (struct share_row){ gpu->engine_ids[i], client->id };
	}
	if (client->start_ns == UNKNOWN) {
		client->start_ns = stat.start_ns;
		client->parent = stat.parent;
	}
	client->last_ns = nvidia->gpu.now_ns;
	gpu_update_text(&client->comm, process_parse_comm(process_file(nvidia, pid, "comm")));
	if (cgroup_find_path(process_file(nvidia, pid, "cgroup"), &cgroup))
		gpu_update_text(&client->cgroup, cgroup);
	return client;
}

/*
 * Two lists that have one process both give all its memory, so the higher figure counts. Within a
 * list, a process has a record for each MIG device that it uses, and those add up.
 */
static void read_list(struct nvidia *nvidia, struct nvidia_gpu *gpu, size_t list)
{
	struct span words =
		nvidia_answer(nvidia->snapshot, gpu->name, nvidia_list_names[list]).words;

	for (size_t i = 0; i < gpu->clients.count; i++)
		gpu->clients.items[i]->list_memory = 0;
	for (size_t at = 0; at + LISTED_WORDS <= words_count(words); at += LISTED_WORDS) {
		struct nvidia_client *client =
			client_get(nvidia, gpu, words_get(words, at + LISTED_PID));
		uint64_t memory = words_get(words, at + LISTED_MEMORY);

		client->is_listed = true;
		client->may_be_busy |= list == MPS_LIST;
		if (memory >= INT64_MAX - (uint64_t)client->list_memory)
			continue;
		client->list_memory += (int64_t)memory;
		client->memory = MAX(client->memory, client->list_memory);
	}
}

static void read_holders(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	int64_t minor = gpu->minor >= 0 ? gpu->minor : nvidia_minor(nvidia->snapshot, gpu->name);
	const struct entry *entry;

	snapshot_each(entry, nvidia->snapshot, NVIDIA_HOLDERS) {
		struct span pids = buffer_span(&entry->data);

		if (minor != NVIDIA_ANY_MINOR &&
		    (minor < 0 || nvidia_holders_minor(entry) != minor))
			continue;
		for (size_t i = 0; i < words_count(pids); i++)
			client_get(nvidia, gpu, words_get(pids, i))->is_listed = true;
	}
}

static void find_clients(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	for (size_t i = 0; i < gpu->clients.count; i++) {
		struct nvidia_client *client = gpu->clients.items[i];

		client->is_listed = client->may_be_busy = false;
		client->samples = 0;
		client->memory = UNKNOWN;
	}
	for (size_t i = 0; i < NVIDIA_LISTS; i++)
		read_list(nvidia, gpu, i);
	if (!nvidia_has_lists(nvidia->snapshot, gpu->name))
		read_holders(nvidia, gpu);
}

/* The GPU's own mean load in the period, or NaN. */
static double own_load(const struct nvidia_gpu *gpu)
{
	return gpu->period.load_known_ns ? gpu->period.busy_ns / (double)gpu->period.load_known_ns
					 : NAN;
}

static bool has_sample(struct span words)
{
	for (size_t at = 0; at + LOAD_WORDS <= words_count(words); at += LOAD_WORDS)
		if (words_get(words, at + LOAD_PID) || words_get(words, at + LOAD_UNIX_US))
			return true;
	return false;
}

/*
 * NVML has the same answer for idle processes as for a sample that is not due yet, so the GPU's own
 * load has to tell the two apart.
 */
static enum share_basis choose_basis(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
				     struct nvidia_answer loads)
{
	int64_t now_ns = nvidia->gpu.now_ns;

	if (period_was_only(gpu, NVIDIA_ASLEEP))
		return SHARES_IDLE;
	/* model.c has a row for these. */
	if (!period_was_only(gpu, NVIDIA_ATTACHED) || loads.status == NVML_LOST ||
	    nvidia_has_mig(nvidia->snapshot, gpu->name))
		return SHARES_UNKNOWN;
	if (loads.status == NVML_OK && !has_sample(loads.words))
		loads.status = NVML_NOT_FOUND;
	if (loads.status == NVML_OK)
		return SHARES_SAMPLED;
	if (loads.status == NVML_NOT_FOUND && own_load(gpu) < IDLE_LOAD)
		return SHARES_IDLE;
	if (loads.status == NVML_NOT_FOUND && now_ns - gpu->sampled_ns <= SAMPLE_LIFE_NS)
		return SHARES_AS_BEFORE;
	if (loads.status == NVML_NOT_FOUND)
		period_problem(
			nvidia, "no_sample", now_ns,
			"Busy time by process on %s is unknown, as NVML had no sample of any "
			"process although the GPU was not idle.",
			gpu->name);
	else
		period_problem(nvidia, nvidia_unmeasured(nvidia, gpu, "no_usage"), now_ns,
			       "Busy time by process on %s is unknown: %s (NVML error %" PRId64
			       ").",
			       gpu->name, nvidia_status_text(loads.status), loads.status);
	return SHARES_UNKNOWN;
}

/*
 * A process has no sample for a time in which it was idle. So if there are several for each, the
 * most that any process has is the number to divide by.
 */
static void read_samples(struct nvidia *nvidia, struct nvidia_gpu *gpu, struct span words)
{
	unsigned most = 1;

	for (size_t at = 0; at + LOAD_WORDS <= words_count(words); at += LOAD_WORDS) {
		struct nvidia_client *client;

		/* A pid of 0 is no process, and a percentage above 100 is no sample. */
		if (!words_get(words, at + LOAD_PID))
			continue;
		if (words_get(words, at + LOAD_SM) > 100 ||
		    words_get(words, at + LOAD_ENCODER) > 100 ||
		    words_get(words, at + LOAD_DECODER) > 100) {
			for (size_t c = 0; c < gpu->clients.count; c++)
				gpu->clients.items[c]->may_be_busy |=
					(uint64_t)gpu->clients.items[c]->pid ==
					words_get(words, at + LOAD_PID);
			continue;
		}
		client = client_get(nvidia, gpu, words_get(words, at + LOAD_PID));
		for (size_t i = 0; i < NVIDIA_ENGINES; i++)
			client->shares[i] = (client->samples ? client->shares[i] : 0) +
					    (double)words_get(words, at + engine_words[i]);
		client->samples++;
		most = MAX(most, client->samples);
	}
	for (size_t c = 0; c < gpu->clients.count; c++) {
		struct nvidia_client *client = gpu->clients.items[c];
		double unsampled = client->may_be_busy ? NAN : 0;

		if (client->may_be_busy && !client->samples)
			period_problem(
				nvidia, "no_sample", nvidia->gpu.now_ns,
				"The busy time of some processes on %s is unknown, as NVML had no valid "
				"sample of them. The work of MPS clients may be counted as the MPS server's.",
				gpu->name);
		for (size_t i = 0; i < NVIDIA_ENGINES && (client->samples || client->is_listed);
		     i++)
			client->shares[i] =
				client->samples ? client->shares[i] / (100.0 * most) : unsampled;
	}
	gpu->sampled_ns = nvidia->gpu.now_ns;
}

/*
 * The driver may forget a process's samples when it exits. Its last period then gets the share of
 * the one before, but no more than the part of the GPU's own load that the others leave.
 */
static void estimate_last_periods(struct nvidia_gpu *gpu)
{
	double rest = own_load(gpu);

	for (size_t i = 0; i < gpu->clients.count; i++)
		if (gpu->clients.items[i]->is_listed || gpu->clients.items[i]->samples)
			rest -= gpu->clients.items[i]->shares[ENGINE_SM];
	for (size_t c = 0; c < gpu->clients.count; c++) {
		struct nvidia_client *client = gpu->clients.items[c];
		double *shares = client->shares;

		if (client->is_listed || client->samples)
			continue;
		if (shares[ENGINE_SM] > 0)
			shares[ENGINE_SM] =
				isnan(rest) ? NAN : fmin(shares[ENGINE_SM], fmax(rest, 0));
		rest -= shares[ENGINE_SM];
		/* Nothing bounds the work of the video engines. */
		for (size_t i = ENGINE_SM + 1; i < NVIDIA_ENGINES; i++)
			shares[i] = shares[i] > 0 ? NAN : shares[i];
	}
}

static void set_all_shares(struct nvidia_gpu *gpu, double share)
{
	for (size_t c = 0; c < gpu->clients.count; c++)
		for (size_t i = 0; i < NVIDIA_ENGINES; i++)
			gpu->clients.items[c]->shares[i] = share;
}

/* Notes every client's present shares for a time, and their sums, unless those are not @known. */
static void add_shares(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t from_ns,
		       int64_t to_ns, bool known)
{
	const struct nvidia_period *period = &gpu->period;

	for (size_t i = 0; i < NVIDIA_ENGINES; i++) {
		struct share sum = { from_ns, to_ns, known ? 0 : NAN };

		for (size_t c = 0; c < gpu->clients.count; c++) {
			struct nvidia_client *client = gpu->clients.items[c];
			double share = known ? client->shares[i] : NAN;

			shares_add(nvidia->import, &client->rows[i],
				   (struct share){ from_ns, to_ns, share });
			client->has_load |= !isnan(share);
			sum.share += isnan(share) ? 0 : share;
		}
		if (i == ENGINE_SM && period->clock_known_ns) {
			sum.hz = period->hz_times_ns / (double)period->clock_known_ns;
			sum.peak_hz = period->peak_hz;
		}
		shares_add(nvidia->import, &gpu->rows[i], sum);
	}
}

static void end_period(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	struct nvidia_answer loads = nvidia_answer(nvidia->snapshot, gpu->name, "process_load");
	enum share_basis basis = choose_basis(nvidia, gpu, loads);

	if (basis == SHARES_SAMPLED)
		read_samples(nvidia, gpu, loads.words);
	if (basis == SHARES_SAMPLED || basis == SHARES_AS_BEFORE) {
		estimate_last_periods(gpu);
	} else {
		set_all_shares(gpu, basis == SHARES_IDLE ? 0 : NAN);
		gpu->sampled_ns = NEVER_SAMPLED;
	}
	gpu->has_shares = basis != SHARES_UNKNOWN;
	add_shares(nvidia, gpu, nvidia->shares_ns, nvidia->gpu.now_ns, gpu->has_shares);
}

static void store_memory(struct nvidia *nvidia, struct nvidia_client *client)
{
	struct memory_region *region =
		named_find(&client->levels.regions, span_of("vram"))
			?: gpu_levels_add_region(&client->levels, span_of("vram"));

	region->values[FDINFO_RESIDENT - FDINFO_TOTAL] = client->memory;
	client->has_memory |= client->memory != UNKNOWN;
	gpu_levels_store_changes(&nvidia->gpu, &client->levels, client->id);
}

static void client_store(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
			 struct nvidia_client *client)
{
	static const char *const reports[] = { "nothing", "memory", "engines",
					       "engines and memory" };
	struct cgroup_owner owner = cgroup_owner_of(span_of(client->cgroup ?: ""));
	char *pod = owner.pod.size ? cgroup_pod_id(owner.pod) : NULL;
	struct import *import = nvidia->import;

	need_memory(pod || !owner.pod.size);
	db_run(import->db,
	       "INSERT INTO stored_gpu_clients (client, recording, device, driver, pid, comm, cgroup,"
	       " first_ns, last_ns, reports, container, pod)"
	       " VALUES (?, ?, ?, 'nvidia', ?, ?, ?, ?, ?, ?, nullif(?, ''), ?)",
	       INT(client->id), INT(import->recording), TEXT(gpu->name), INT(client->pid),
	       TEXT(client->comm), TEXT(client->cgroup), INT(client->first_ns),
	       INT(client->last_ns), TEXT(reports[2 * client->has_load + client->has_memory]),
	       SPAN(owner.container), TEXT(pod));
	db_run(import->db,
	       "INSERT INTO stored_gpu_holders (recording, client, pid, comm, first_ns, last_ns,"
	       " cgroup, container, pod, parent, start_ns, is_broker, work_from, work_to)"
	       " SELECT recording, client, pid, comm, first_ns, last_ns, cgroup, container, pod, ?, ?,"
	       " 0, 0, 0 FROM stored_gpu_clients WHERE client = ?",
	       INT(client->parent), INT(client->start_ns), INT(client->id));
	for (size_t i = 0; i < NVIDIA_ENGINES; i++) {
		shares_flush(import, &client->rows[i]);
		db_run(import->db,
		       "INSERT INTO stored_gpu_totals (recording, client, engine_id, capacity, coverage)"
		       " VALUES (?, ?, ?, 1, 0)",
		       INT(import->recording), INT(client->id), INT(gpu->engine_ids[i]));
	}
	free(pod);
}

static void client_free(struct nvidia_client *client)
{
	gpu_levels_free(&client->levels);
	free(client->comm);
	free(client->cgroup);
	free(client);
}

void nvidia_clients_read(struct nvidia *nvidia, struct nvidia_gpu *gpu, bool ends_period)
{
	size_t kept = 0;

	find_clients(nvidia, gpu);
	if (ends_period)
		end_period(nvidia, gpu);
	else
		nvidia_clients_unknown(nvidia, gpu, MAX(nvidia->sample_ns, 0), nvidia->shares_ns);
	for (size_t i = 0; i < gpu->clients.count; i++) {
		struct nvidia_client *client = gpu->clients.items[i];

		store_memory(nvidia, client);
		if (!client->is_listed) {
			client_store(nvidia, gpu, client);
			client_free(client);
			continue;
		}
		gpu->clients.items[kept++] = client;
		/* One that is listed only once may just have exited before it could be described.
		 */
		if (ends_period && !client->comm && client->first_ns < client->last_ns)
			period_problem(
				nvidia, "unnamed", nvidia->gpu.now_ns,
				"NVML lists processes that the recorder cannot find in its /proc, "
				"so they have no name or cgroup, and their pids may be those of "
				"another namespace. Record in the host's pid namespace, as with "
				"--pid=host or hostPID.");
	}
	gpu->clients.count = kept;
}

void nvidia_clients_break(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	add_shares(nvidia, gpu, nvidia->shares_ns, nvidia->sample_ns, gpu->has_shares);
	for (size_t i = 0; i < gpu->clients.count; i++) {
		struct nvidia_client *client = gpu->clients.items[i];

		client->last_ns = nvidia->sample_ns;
		gpu_levels_break(&nvidia->gpu, &client->levels, client->id, nvidia->sample_ns);
	}
	gpu->has_shares = false;
	gpu->sampled_ns = NEVER_SAMPLED;
	gpu->period = (struct nvidia_period){ 0 };
}

void nvidia_clients_unknown(struct nvidia *nvidia, struct nvidia_gpu *gpu, int64_t from_ns,
			    int64_t to_ns)
{
	gpu->period.clock_known_ns = 0;
	add_shares(nvidia, gpu, from_ns, to_ns, false);
	set_all_shares(gpu, NAN);
}

void nvidia_clients_finish(struct nvidia *nvidia, struct nvidia_gpu *gpu)
{
	for (size_t i = 0; i < gpu->clients.count; i++)
		client_store(nvidia, gpu, gpu->clients.items[i]);
	for (size_t i = 0; i < NVIDIA_ENGINES; i++)
		shares_flush(nvidia->import, &gpu->rows[i]);
}

void nvidia_clients_free(struct nvidia_gpu *gpu)
{
	for (size_t i = 0; i < gpu->clients.count; i++)
		client_free(gpu->clients.items[i]);
	free(gpu->clients.items);
}
