#include "analyze/sources/gpu/model/visibility.h"

#include "analyze/sources/gpu/model/device.h"

#include <inttypes.h>
#include <stdio.h>

static int64_t note_count(struct span note, const char *key)
{
	struct span value;
	int64_t count = 0;

	if (span_field(note, key, &value))
		span_to_i64(value, &count);
	return MAX(count, 0);
}

void visibility_read_note(struct visibility *visibility, struct span note)
{
	int64_t own = note_count(note, "unreadable_own");
	struct span value;

	visibility->spots[BLIND_UNREADABLE].count = note_count(note, "unreadable");
	visibility->spots[BLIND_HIDDEN].count = span_field(note, "hidden", &value);
	if (visibility->spots[BLIND_HIDDEN].count)
		span_copy(value, visibility->hidden_by, sizeof(visibility->hidden_by));
	visibility->only_pid |= span_field(note, "only_pid", &value);
	visibility->spots[BLIND_UNWATCHED].count = note_count(note, "unwatched");
	visibility->spots[BLIND_UNCOUNTED].count = note_count(note, "uncounted");
	visibility->spots[BLIND_THREADS].count = note_count(note, "no_kcmp");
	visibility->spots[BLIND_UNPLACED].count = note_count(note, "unplaced");
	visibility->unseen = note_count(note, "unseen_opens");
	visibility->unseen_from_ns = note_count(note, "unseen_from_ns");

	/*
	 * Every desktop user has a few unreadable processes, such as ssh-agent, so only a rise in
	 * their number is a blind spot. With -p, all that the recorder counts belong to the job.
	 */
	if (!visibility->only_pid)
		visibility->fewest_own =
			visibility->has_note ? MIN(visibility->fewest_own, own) : own;
	visibility->has_note = true;
	visibility->spots[BLIND_OWN].count = MAX(own - visibility->fewest_own, 0);
}

void visibility_read_missed_opens(struct gpu *gpu, struct visibility *visibility, struct span note)
{
	int64_t from_ns = MAX(note_count(note, "from_ns"), gpu->unbroken_since_ns);
	int64_t to_ns = MIN(note_count(note, "to_ns"), MAX(gpu->record_ns, gpu->now_ns));

	/* The note of a frame that starts a cut or ends a gap is about earlier time. */
	if (gpu->starting || gpu->step->carried || from_ns >= to_ns)
		return;
	visibility->missed_ns = MIN(visibility->missed_ns + to_ns - from_ns, to_ns);
	gpu_problem(gpu, "missed_open", from_ns, to_ns,
		    "A process opened a GPU and closed it before it could be read, so any work "
		    "that it did is missing. Libraries do so briefly to list the devices.");
}

void visibility_read_unfound_opens(struct gpu *gpu, struct span note)
{
	int64_t from_ns = MAX(note_count(note, "from_ns"), gpu->unbroken_since_ns);

	if (!gpu->starting && !gpu->step->carried && from_ns <= gpu->now_ns)
		gpu_problem(
			gpu, "unfound_open", from_ns, from_ns,
			"A GPU was opened and kept open, but its client was not found. Unless it "
			"appears later, its work is missing. Its process may be unreadable or "
			"outside -p.");
}

int64_t visibility_store_missed(struct gpu *gpu, struct visibility *visibility)
{
	const struct step *step = gpu->step;
	int64_t ns = MIN(visibility->missed_ns, step->dt_ns);

	if (ns)
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_missed_opens (recording, t_ns, dt_ns) VALUES (?, ?, ?)",
			INT(gpu->import->recording), INT(step->t_ns), INT(step->dt_ns));
	visibility->missed_ns -= ns;
	return ns;
}

void visibility_end_frame(struct visibility *visibility, int64_t since_ns)
{
	for (struct blind_spot *spot = visibility->spots; spot < visibility->spots + BLIND_KINDS;
	     spot++) {
		if (!spot->peak_count)
			spot->since_ns = since_ns;
		spot->peak_count = MAX(spot->peak_count, spot->count);
	}
}

/* The `problems` row of each kind. Those of BLIND_UNREADABLE, _HIDDEN and _OWN follow a subject. */
static const struct {
	const char *kind, *detail;
} spot_problems[BLIND_KINDS] = {
	[BLIND_UNREADABLE] = { "unreadable",
			       " could not be read, so GPU clients may be missing and device totals are lower "
			       "bounds. Reading them takes root with CAP_SYS_PTRACE." },
	[BLIND_HIDDEN] = { "hidden",
			   ", so GPU clients may be missing and device totals are lower bounds. Record on the "
			   "host as root with CAP_SYS_PTRACE, or give the host's /proc with --root." },
	[BLIND_OWN] = { "unreadable_own",
			" of the recording user's own processes became unreadable (setuid, or not "
			"dumpable), so any program's total may be short. Reading them takes root with "
			"CAP_SYS_PTRACE." },
	[BLIND_UNWATCHED] = { "unwatched",
			      "Clients come and go through a node whose opens are not reported, so any total may "
			      "be short. Let programs open the GPU in /dev/dri or /dev/accel. A container's own "
			      "nodes there are watched within 1 s of its start." },
	[BLIND_UNCOUNTED] = { "unreported_open",
			      "Some opens of a GPU were not reported, and the kernel's client ids do not tell how "
			      "many. Clients of under 1 s may be missing, in this time or before it. A container "
			      "has just started, a node lies outside /dev/dri and /dev/accel, or inotify has run "
			      "out of instances or watches." },
	[BLIND_THREADS] = { "no_kcmp",
			    "Without kcmp, a thread that has descriptors of its own can be overlooked, and so "
			    "can its GPU clients. Few programs have such threads. Record in the host's pid "
			    "namespace, and allow that system call." },
	[BLIND_UNPLACED] = { "unplaced",
			     "A process that holds a GPU may be an orphan of the process given to -p. The "
			     "recorder had to guess, so it may have one process too few or too many. To be sure, "
			     "record without -p." },
};

void visibility_report_unplaced(struct import *import, unsigned source, int64_t t_ns, int64_t dt_ns)
{
	import_problem(import, source, spot_problems[BLIND_UNPLACED].kind, t_ns, dt_ns, "%s",
		       spot_problems[BLIND_UNPLACED].detail);
}

static void report_spot(struct gpu *gpu, const struct visibility *visibility,
			enum blind_spot_kind kind, int64_t end_ns)
{
	const struct blind_spot *spot = &visibility->spots[kind];
	char subject[80] = "";

	if (kind == BLIND_UNREADABLE)
		snprintf(subject, sizeof(subject), "%" PRId64 " process%s", spot->peak_count,
			 spot->peak_count == 1 ? "" : "es");
	else if (kind == BLIND_HIDDEN)
		snprintf(subject, sizeof(subject), "/proc hid some processes (%s)",
			 visibility->hidden_by);
	else if (kind == BLIND_OWN)
		snprintf(subject, sizeof(subject), "%" PRId64, spot->peak_count);
	gpu_problem(gpu, spot_problems[kind].kind, spot->since_ns, end_ns, "%s%s", subject,
		    spot_problems[kind].detail);
}

static void report_unseen(struct gpu *gpu, struct visibility *visibility, int64_t end_ns)
{
	int64_t count = visibility->unseen - visibility->unseen_reported;
	/* No model looks back further than a minute. */
	int64_t from_ns = MAX(visibility->unseen_from_ns,
			      MAX(end_ns - NS_PER_MINUTE, gpu->unbroken_since_ns));

	visibility->unseen_reported = visibility->unseen;
	if (count > 0 && !gpu->starting)
		gpu_problem(gpu, "unseen_open", MIN(from_ns, end_ns), end_ns,
			    "The kernel's client ids show %" PRId64 " open%s of a GPU that nothing "
			    "reported, in this time or before it. Such a client lived too "
			    "briefly to be found, as a rule under 1 s, and its work is missing.",
			    count, count == 1 ? "" : "s");
}

void visibility_report(struct gpu *gpu, struct visibility *visibility, int64_t end_ns, bool all)
{
	report_unseen(gpu, visibility, end_ns);
	for (int kind = 0; kind < BLIND_KINDS; kind++) {
		struct blind_spot *spot = &visibility->spots[kind];

		if (spot->peak_count && (all || !spot->count)) {
			/* Without a GPU, no process can hide a client. */
			if (gpu_devices_exist(gpu))
				report_spot(gpu, visibility, kind, end_ns);
			spot->peak_count = 0;
		}
	}
}
