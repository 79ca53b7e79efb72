#include "format/gpu/cgroup.h"

#include "format/base/macros.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define FULL_ID_SIZE 64

static const struct span none;

static bool is_made_of(struct span text, const char *characters)
{
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i] || !strchr(characters, text.data[i]))
			return false;
	return text.size;
}

static bool is_alias(struct span level, const char *class)
{
	return span_eat(&level, class) && is_made_of(level, DIGITS);
}

/* Drops all of @text up to the end of the first @word in it. False if there is none. */
static bool skip_past(struct span *text, const char *word)
{
	const char *at = text->size ? memmem(text->data, text->size, word, strlen(word)) : NULL;

	if (at)
		span_skip(text, (size_t)(at - text->data) + strlen(word));
	return at;
}

static struct span pod_named(const struct cgroup_walk *walk, struct span level, struct span parent)
{
	struct span id = level;

	if (walk->in_kubernetes && (span_eat(&id, "pod") || skip_past(&id, "-pod"))) {
		span_eat_suffix(&id, ".slice");
		return is_made_of(id, HEX "-_") ? id : none;
	}
	if (skip_past(&id, "libpod_pod_") || span_is(parent, "libpod_parent")) {
		span_eat_suffix(&id, ".slice");
		return is_made_of(id, HEX) ? id : none;
	}
	return is_alias(level, CGROUP_POD_ALIAS) ? level : none;
}

/* A runtime's monitor, as in crio-conmon-ID.scope, is not part of the container. */
static struct span container_named(struct span level, bool parent_holds_containers)
{
	static const char *const runtimes[] = { "docker-", "cri-containerd-", "nerdctl-",
						"crio-",   "libpod-payload-", "libpod-" };

	if (is_alias(level, CGROUP_CONTAINER_ALIAS))
		return level;
	if (is_made_of(level, HEX))
		return parent_holds_containers || level.size == FULL_ID_SIZE ? level : none;
	span_eat_suffix(&level, ".scope");
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (span_eat(&level, runtimes[i]))
			return is_made_of(level, HEX) ? level : none;
	return none;
}

bool cgroup_next_level(struct cgroup_walk *walk)
{
	struct span parent = walk->level, level, slice, runtime;
	bool parent_holds_containers = walk->named.pod.size || span_is(parent, "docker");

	if (walk->done)
		return false;
	walk->done = !span_cut(&walk->rest, '/', &walk->level);
	walk->named = (struct cgroup_owner){ 0 };
	if (!walk->level.size)
		return true;
	level = walk->level;
	walk->in_kubernetes |= skip_past(&level, "kubepods");

	/* A runtime that is given systemd's names but uses cgroupfs makes "SLICE:RUNTIME:ID". */
	level = walk->level;
	if (span_cut(&level, ':', &slice) && span_cut(&level, ':', &runtime)) {
		walk->named.pod = pod_named(walk, slice, parent);
		walk->named.container = container_named(level, walk->named.pod.size);
		return true;
	}
	walk->named.pod = pod_named(walk, walk->level, parent);
	walk->named.container =
		walk->named.pod.size ? none : container_named(walk->level, parent_holds_containers);
	return true;
}

struct cgroup_owner cgroup_owner_of(struct span path)
{
	struct cgroup_walk walk = { path };
	struct cgroup_owner owner = { 0 };

	while (cgroup_next_level(&walk)) {
		/* A container above a pod is the node that runs the pod, as with kind. */
		if (walk.named.pod.size)
			owner = walk.named;
		else if (walk.named.container.size)
			owner.container = walk.named.container;
	}
	return owner;
}

char *cgroup_pod_id(struct span pod)
{
	char *id = span_dup(pod);

	for (char *at = id; at && (at = strchr(at, '_'));)
		*at = '-';
	return id;
}

/* Whether this list of v1 controllers has one by which runtimes and job schedulers group work. */
static bool groups_work(struct span controllers)
{
	static const char *const known[] = { "memory",	"cpu",	   "cpuacct", "cpuset",
					     "devices", "freezer", "pids",    "name=systemd" };
	struct span name;

	while (span_next(&controllers, ',', &name))
		for (size_t i = 0; i < COUNT_OF(known); i++)
			if (span_is(name, known[i]))
				return true;
	return false;
}

/* Ranks paths by whether they name an owner, then by depth, then by version. */
static uint64_t how_telling(struct span path, bool is_v2)
{
	struct cgroup_walk walk = { path };
	bool has_owner = false;
	uint64_t depth = 0;

	while (cgroup_next_level(&walk)) {
		depth += walk.level.size > 0;
		has_owner |= walk.named.container.size || walk.named.pod.size;
	}
	return (has_owner ? UINT64_MAX / 2 : 0) + 2 * depth + is_v2;
}

bool cgroup_find_path(struct span text, struct span *path)
{
	struct span line, number, controllers;
	uint64_t best = 0;

	while (span_next(&text, '\n', &line)) {
		uint64_t rank;
		bool is_v2;

		if (!span_cut(&line, ':', &number) || !span_cut(&line, ':', &controllers))
			continue;
		is_v2 = span_is(number, "0") && !controllers.size;
		rank = is_v2 || groups_work(controllers) ? how_telling(line, is_v2) : 0;
		if (rank > best) {
			best = rank;
			*path = line;
		}
	}
	return best;
}
