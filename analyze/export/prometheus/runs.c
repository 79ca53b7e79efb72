#include "analyze/export/prometheus/runs.h"

#include "analyze/base/message.h"
#include "analyze/replay/clock.h"
#include "format/ring.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#define ABSENT_RUNS_KEPT 16

static bool is_growing(const struct outline *run)
{
	return run->run && run->run->growing;
}

static int compare_ages(const void *left, const void *right)
{
	const struct pending_run *a = left, *b = right;

	if (is_growing(a->outline) != is_growing(b->outline))
		return is_growing(a->outline) ? 1 : -1;
	if (a->end_unix_ns != b->end_unix_ns)
		return a->end_unix_ns > b->end_unix_ns ? 1 : -1;
	return a->outline > b->outline ? 1 : -1;
}

/* A run that is being written is the newest. Then clocks decide, or else the input's order. */
static void sort_by_age(struct pending_runs *pending)
{
	bool all_set = true;

	for (size_t i = 0; i < pending->count; i++) {
		const struct clock_rows *clock = outline_clock(pending->items[i].outline);
		const struct clock_row *last =
			clock->count ? &clock->items[clock->count - 1] : NULL;

		pending->items[i].end_unix_ns = last ? last->unix_ns + last->dt_ns : 0;
		all_set &= pending->items[i].end_unix_ns >= EARLIEST_UNIX_NS;
	}
	for (size_t i = 0; !all_set && i < pending->count; i++)
		pending->items[i].end_unix_ns = 0;
	qsort(pending->items, pending->count, sizeof(*pending->items), compare_ages);
}

struct pending_runs runs_pending(struct ledger *ledger, struct outlines *runs)
{
	struct pending_runs pending = { 0 };

	for (size_t i = 0; i < runs->count; i++) {
		struct outline *run = &runs->items[i];
		const struct counted_run *counted = ledger_run(ledger, &run->id);

		if (!counted || counted->settled_ns <= run->window.to_ns ||
		    !strcmp(run->id.text, ledger->newest.text))
			*APPEND(pending) = (struct pending_run){ run };
	}
	if (!pending.count)
		for (size_t i = 0; i < runs->count; i++)
			*APPEND(pending) = (struct pending_run){ &runs->items[i] };
	if (pending.count > 1)
		sort_by_age(&pending);
	return pending;
}

static bool is_ring(const char *path)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;
	uint64_t sequence;
	bool found = false;

	while (folder && !found && (entry = readdir(folder)))
		found = ring_name_parse(RING_SEGMENT, entry->d_name, &sequence);
	if (folder)
		closedir(folder);
	return found;
}

int runs_need_one_host(const struct pending_runs *pending, const struct word_list *paths)
{
	if (pending->count == 1 || (paths->count == 1 && is_ring(paths->items[0])))
		return 0;
	for (size_t i = 1; i < pending->count; i++) {
		const char *first = outline_host(pending->items[0].outline);
		const char *other = outline_host(pending->items[i].outline);

		if (strcmp(first, other) != 0)
			return fail(-EINVAL,
				    "the input holds runs of several hosts, such as '%s' and '%s'; "
				    "metrics are of one, so choose it with --host",
				    first, other);
	}
	return 0;
}

bool runs_are_known(struct ledger *ledger, const struct outlines *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		if (ledger_run(ledger, &runs->items[i].id))
			return true;
	return false;
}

void runs_forget_absent(struct ledger *ledger, const struct outlines *runs)
{
	size_t excess =
		ledger->runs.count - MIN(ledger->runs.count, runs->count + ABSENT_RUNS_KEPT);
	struct map present = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < runs->count; i++)
		map_put(&present, span_of(runs->items[i].id.text), &runs->items[i]);
	for (size_t i = 0; i < ledger->runs.count; i++) {
		if (excess && !map_get(&present, span_of(ledger->runs.items[i].id.text)))
			excess--;
		else
			ledger->runs.items[kept++] = ledger->runs.items[i];
	}
	ledger->runs.count = kept;
	map_free(&present, NULL);
}
