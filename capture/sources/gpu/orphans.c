#include "capture/sources/gpu/orphans.h"

/* A hash that is equal for the processes of one cgroup. */
static uint64_t cgroup_of(struct procfs *procfs, int64_t pid)
{
	if (procfs_read_text(procfs, procfs_path((struct task){ (int)pid }, "cgroup", -1).text) < 0)
		return 0;
	return hash_bytes(buffer_span(&procfs->text), 0);
}

void orphans_init(struct orphans *orphans, struct procfs *procfs, int head)
{
	struct process_stat stat;

	if (!head || procfs_read_stat(procfs, head, &stat) < 0)
		return;
	*orphans = (struct orphans){ head, stat.start_ns, stat.session, cgroup_of(procfs, head) };
	while (stat.parent > 0 && orphans->ancestor_count < MAX_ANCESTORS) {
		orphans->ancestors[orphans->ancestor_count++] = stat.parent;
		if (procfs_read_stat(procfs, (int)stat.parent, &stat) < 0)
			break;
	}
}

static bool is_ancestor(const struct orphans *orphans, int64_t pid)
{
	for (size_t i = 0; i < orphans->ancestor_count; i++)
		if (orphans->ancestors[i] == pid)
			return true;
	return false;
}

/* Whether a process of the head's cgroup does not look like a child that its parent started. */
static bool seems_adopted(const struct orphans *orphans, struct procfs *procfs,
			  const struct process_stat *stat)
{
	struct process_stat parent;

	/* An init that started the head, as a container's shell does, may start others too. */
	if (stat->parent == PID_INIT && orphans->ancestors[0] != PID_INIT)
		return true;
	if (procfs_read_stat(procfs, (int)stat->parent, &parent) < 0)
		return false;
	/* A child is born into its parent's session, and can leave it only for one of its own. */
	return (stat->session != parent.session && stat->session != stat->pid) ||
	       cgroup_of(procfs, stat->parent) != orphans->cgroup;
}

/* Every member of a session descends from its leader. */
static bool is_of_older_session(const struct orphans *orphans, struct procfs *procfs,
				const struct process_stat *stat)
{
	struct process_stat leader;

	return stat->session != orphans->session &&
	       !procfs_read_stat(procfs, (int)stat->session, &leader) &&
	       leader.start_ns < orphans->start_ns;
}

enum kinship orphans_judge(const struct orphans *orphans, struct procfs *procfs,
			   const struct process_stat *stat)
{
	if (stat->start_ns < orphans->start_ns || !is_ancestor(orphans, stat->parent) ||
	    is_ancestor(orphans, stat->pid))
		return KIN_NO;
	if (stat->session == orphans->head)
		return KIN_YES;
	if (is_of_older_session(orphans, procfs, stat))
		return KIN_NO;
	if (cgroup_of(procfs, stat->pid) == orphans->cgroup && seems_adopted(orphans, procfs, stat))
		return KIN_LIKELY;
	return KIN_UNLIKELY;
}
