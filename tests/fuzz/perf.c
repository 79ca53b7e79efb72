/*
 * The first line is what a user typed after -e. Each other is "PATH CONTENT": a file below /sys,
 * where a PATH that starts with '@' is below the PMUs' folder.
 */
#include "format/perf/generic.h"
#include "format/perf/hisilicon.h"
#include "format/perf/resolve.h"
#include "format/perf/topology.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An event that is written to a note and parsed again must be unchanged. */
static int record_and_replay(const struct group_event *event, void *snapshot)
{
	struct buffer text = { 0 };
	struct group_note note;

	group_note_print(&text, 1, 1, event, 1);
	if (group_note_parse(buffer_span(&text), &note) < 0 ||
	    memcmp(note.events[0].attr.config, event->attr.config, sizeof(event->attr.config)) ||
	    !span_equal(note.events[0].text, event->text))
		abort();
	resolve_name(&text, event->text);
	resolve_traits(snapshot, event);
	terms_decode(&text, snapshot, event->pmu, &event->attr);
	generic_name(snapshot, event->pmu, &event->attr);
	hisilicon_fault(snapshot, event);
	buffer_free(&text);
	return 0;
}

static void load_files(struct snapshot *snapshot, struct span rest)
{
	struct span line, name;
	char path[256];

	while (span_next(&rest, '\n', &line) && span_next_word(&line, &name)) {
		const char *folder = span_eat(&name, "@") ? PMU_DIR : "/sys";

		snprintf(path, sizeof(path), "%s/%.*s", folder, SPAN_ARGS(name));
		snapshot_apply(snapshot, &(struct record){ RECORD_FILE, path, line }, NULL);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span all = { (const char *)data, size }, rest = all;
	struct span first = { all.data, size / 2 }, second = { all.data + size / 2, size / 2 };
	struct snapshot snapshot = { 0 };
	struct topology topology = { 0 };
	struct event_reader reader = { 0 };
	char pmu[PMU_NAME_SIZE] = "";
	struct group_delta delta;
	struct event_text event;
	struct group_note note;
	struct error error;
	struct cpus cpus;

	span_cut(&rest, '\n', &reader.rest);
	load_files(&snapshot, rest);
	while (syntax_next(&reader, &event, &error) > 0)
		resolve_event(&snapshot, &event, record_and_replay, &snapshot, &error);
	while (pmu_next(&snapshot, pmu))
		pmu_cpus(&snapshot, pmu, &cpus);
	topology_load(&topology, &snapshot);
	if (!group_note_parse(all, &note))
		resolve_traits(&snapshot, &note.events[0]);
	group_delta(first, second, 0, &delta);
	group_level(first, second, 1, &delta);
	topology_free(&topology);
	snapshot_free(&snapshot);
	return 0;
}
