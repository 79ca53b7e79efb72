#include "analyze/sources/gpu/model/visibility.h"

#include <inttypes.h>

static int64_t note_count(struct span note, const char *key)
{
	struct span value;
	int64_t count = 0;

	if (span_field(note, key, &value))
		span_to_i64(value, &count);
	return MAX(count, 0);
}

void sight_read(struct sight *sight, struct span note)
{
	int64_t own = note_count(note, "unreadable_own");
	struct span value;

	sight->spots[BLIND_UNREADABLE].count = note_count(note, "unreadable");
	sight->spots[BLIND_HIDDEN].count = span_field(note, "hidden", &value);
	if (sight->spots[BLIND_HIDDEN].count)
		span_copy(value, sight->hidden_by, sizeof(sight->hidden_by));
	sight->only_pid |= span_field(note, "only_pid", &value);

	/* Every desktop has a few, such as ssh-agent. Only -p says that those belong to the job. */
	if (!sight->only_pid)
		sight->fewest_own = sight->has_note ? MIN(sight->fewest_own, own) : own;
	sight->has_note = true;
	sight->spots[BLIND_OWN].count = MAX(own - sight->fewest_own, 0);
}

void sight_widen(struct sight *sight, int64_t since_ns)
{
	for (struct blind_spot *spot = sight->spots; spot < sight->spots + BLIND_KINDS; spot++) {
		if (!spot->most)
			spot->since_ns = since_ns;
		spot->most = MAX(spot->most, spot->count);
	}
}

static void report(struct gpu *gpu, const struct sight *sight, enum blind_kind kind, int64_t end_ns)
{
	const struct blind_spot *spot = &sight->spots[kind];
	const char *noun = spot->most == 1 ? "process" : "processes";

	if (kind == BLIND_UNREADABLE)
		gpu_problem(gpu, "unreadable", spot->since_ns, end_ns,
			    "%" PRId64
			    " %s could not be read, so GPU clients may be missing and device "
			    "totals are lower bounds. Reading them takes root with "
			    "CAP_SYS_PTRACE.",
			    spot->most, noun);
	else if (kind == BLIND_HIDDEN)
		gpu_problem(
			gpu, "hidden", spot->since_ns, end_ns,
			"/proc hid some processes (%s), so GPU clients may be missing and device "
			"totals are lower bounds. Record on the host as root with CAP_SYS_PTRACE, "
			"or give the host's /proc with --root.",
			sight->hidden_by);
	else
		gpu_problem(
			gpu, "unreadable_own", spot->since_ns, end_ns,
			"%" PRId64
			" of the recording user's own processes became unreadable (setuid, "
			"or not dumpable), so any program's total may be short. Reading them takes "
			"root with CAP_SYS_PTRACE.",
			spot->most);
}

void sight_report(struct gpu *gpu, struct sight *sight, int64_t end_ns, bool all)
{
	for (int kind = 0; kind < BLIND_KINDS; kind++) {
		struct blind_spot *spot = &sight->spots[kind];

		if (spot->most && (all || !spot->count)) {
			report(gpu, sight, kind, end_ns);
			spot->most = 0;
		}
	}
}
