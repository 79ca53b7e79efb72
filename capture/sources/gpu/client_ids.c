#include "capture/sources/gpu/client_ids.h"

#include "format/gpu/kernel.h"

/* Before this version, i915 and amdgpu numbered their clients in ways of their own. */
#define IDS_IN_ORDER_SINCE LINUX(6, 7)

/* By this time after we saw a hole, its opens have been reported and hunted for. */
#define HOLE_PATIENCE_NS (100 * NS_PER_MS)
/* A client is found within this time of the report of its open. */
#define REPORT_REACH_NS NS_PER_S
/* A node counts as unwatched for this long after its last hole, or its last stray client. */
#define UNWATCHED_FOR_NS (10 * NS_PER_S)

void client_ids_see(struct client_ids *ids, const struct source *source, struct device *device,
		    int64_t id)
{
	int64_t t_ns = source->t_ns;
	bool in_order = ids->kernel >= IDS_IN_ORDER_SINCE;
	bool reported = ids->reported_ns && t_ns - ids->reported_ns <= REPORT_REACH_NS;

	/* An id that is not the highest may be that of a client that was only handed on. */
	if (ids->kernel && !reported && !ids->stray_ns &&
	    (in_order ? !ids->first && id > ids->highest + 1 : id > device->highest_id))
		ids->stray_ns = t_ns;
	device->highest_id = MAX(device->highest_id, id);
	/* A real counter never gets this far, and our sums must not overflow. */
	if (!in_order || id <= ids->highest || id > INT64_MAX / 4)
		return;
	ids->highest = id;
	ids->highest_ns = t_ns;
	/* The kernel's counter may be far ahead of the clients that are there at the start. */
	if (!t_ns)
		return;
	if (!ids->first) {
		ids->first = id;
		ids->explained_before = ids->found + ids->given_up + ids->unseen;
		ids->whole_ns = t_ns;
	}
	if (!reported)
		ids->unreported_ns = t_ns;
}

void client_ids_restart(struct client_ids *ids)
{
	ids->first = ids->due_ns = 0;
}

bool client_ids_need_search(const struct client_ids *ids, const struct source *source)
{
	return ids->due_ns && source->t_ns >= ids->due_ns && !source->extra;
}

void client_ids_settle(struct client_ids *ids, const struct source *source,
		       const struct opens *opens, struct open_counts counts, bool sees_all)
{
	int64_t t_ns = source->t_ns, missing;
	bool unwatched;

	ids->found += counts.found;
	ids->given_up = opens->given_up;
	if (counts.opens) {
		ids->reported_ns = t_ns;
		/* We can find a client just before we read the report of its open. */
		if (t_ns - ids->unreported_ns <= HOLE_PATIENCE_NS)
			ids->unreported_ns = 0;
		if (t_ns - ids->stray_ns <= HOLE_PATIENCE_NS)
			ids->stray_ns = 0;
	}
	if (ids->stray_ns && (source->last || t_ns - ids->stray_ns > HOLE_PATIENCE_NS)) {
		ids->uncounted_until_ns = t_ns + UNWATCHED_FOR_NS;
		ids->stray_ns = 0;
	}
	if (!ids->first)
		return;
	missing = ids->highest - ids->first + 1 -
		  (ids->found + ids->given_up + ids->unseen - ids->explained_before) -
		  opens->unfound;
	unwatched = ids->unreported_ns > ids->whole_ns;
	if (missing > 0 && !sees_all && !unwatched) {
		ids->explained_before -= missing;
	} else if (missing > 0 && (source->last || client_ids_need_search(ids, source))) {
		ids->unseen += missing;
		ids->unseen_from_ns = ids->whole_ns;
		if (unwatched)
			ids->unwatched_until_ns = t_ns + UNWATCHED_FOR_NS;
	} else if (missing > 0) {
		ids->due_ns = ids->due_ns ?: t_ns + HOLE_PATIENCE_NS;
		return;
	}
	ids->due_ns = 0;
	ids->whole_ns = ids->highest_ns;
}
