/*
 * The events of one device that follow each other closely make one finding, such as a hang, its
 * crash dump and the reset. A kind that comes a second time starts the next finding.
 */
#include "analyze/sources/log/rules.h"

#include "analyze/sources/log/events.h"

#define FOLLOW_NS (10 * NS_PER_S)
/* A device gets this many findings in a report. Its last one counts the rest. */
#define FINDINGS_MOST 10

#define KIND_BIT(kind) (1U << (kind))

enum {
	DEVICE,
	EARLIER,
	FAULT,
	T_NS,
	DT_NS,
	KIND,
	PID,
	COMM,
	DETAIL,
	LINES
};

/* A recording of version 1.0.0 has its dumps in `problems` too, and they are reported from there.
 */
static const char events_query[] =
	"SELECT device, earlier, fault, t_ns, dt_ns, kind, pid, comm, detail, lines"
	" FROM kernel_events e"
	" WHERE" EVENT_IN_WINDOW "AND kind <> 'oom_kill' AND (fault OR kind = 'link_down')"
	" AND NOT (kind = 'crash_dump' AND device IS NULL AND EXISTS (SELECT * FROM problems p"
	"  WHERE (p.recording, p.kind, p.t_ns) = (e.recording, e.kind, e.t_ns)))"
	" ORDER BY device, earlier, fault, t_ns, kind";

/* What a device did, in the order in which a title tells it. */
static const struct {
	enum event_kind kind;
	const char *verb;
} verbs[] = {
	{ EVENT_THERMAL, "overheated" },   { EVENT_PCIE_ERROR, "had an uncorrectable PCIe error" },
	{ EVENT_GPU_FAULT, "faulted" },	   { EVENT_GPU_HANG, "hung" },
	{ EVENT_GPU_RESET, "was reset" },  { EVENT_LINK_DOWN, "lost its link" },
	{ EVENT_DEVICE_LOST, "was lost" }, { EVENT_CRASH_DUMP, "left a crash dump" },
};

#define GPU_KINDS (KIND_BIT(EVENT_GPU_FAULT) | KIND_BIT(EVENT_GPU_HANG) | KIND_BIT(EVENT_GPU_RESET))

/* The events that make the next finding. */
struct episode {
	const char *device, *process;
	bool earlier, fault;
	unsigned kinds; /* 0 before its first event */
	int64_t t_ns, end_ns;
	struct buffer detail;
	size_t before; /* how many episodes of the same device came before it */
};

const char *logged_process(struct report *report, const char *comm, int64_t pid)
{
	if (pid == UNKNOWN)
		return *comm ? report_text(report, "%s", comm) : NULL;
	return report_text(report, "%s (pid %lld)", *comm ? comm : "a process", (long long)pid);
}

const char *logged_earlier(struct report *report, bool earlier, int64_t t_ns)
{
	int64_t before_ns = report->first_ns - t_ns;

	if (!earlier)
		return "";
	if (before_ns < NS_PER_S)
		return "This was before the recording began. ";
	return report_text(report, "This was about %s before the recording began. ",
			   units_time(before_ns - before_ns % NS_PER_S).text);
}

static const char *title_of(struct report *report, const struct episode *episode)
{
	bool is_gpu = episode->kinds & (GPU_KINDS | KIND_BIT(EVENT_CRASH_DUMP));
	int left = __builtin_popcount(episode->kinds);
	const char *title;

	if (*episode->device)
		title = report_text(report, "%s %s", is_gpu ? "GPU" : "Device", episode->device);
	else if (episode->kinds == KIND_BIT(EVENT_THERMAL))
		title = "The machine";
	else
		title = episode->kinds & GPU_KINDS ? "A GPU" : "A device";
	for (size_t i = 0; i < COUNT_OF(verbs); i++) {
		if (!(episode->kinds & KIND_BIT(verbs[i].kind)))
			continue;
		left--;
		title = report_text(report, "%s %s%s", title, verbs[i].verb,
				    left > 1 ? ","
				    : left   ? " and"
					     : "");
	}
	return episode->earlier ? report_text(report, "%s before the recording", title) : title;
}

static void add_finding(struct gathering *g, const struct episode *episode)
{
	struct report *report = g->report;
	struct finding *finding =
		finding_add(g, *episode->device ? episode->device : "kernel",
			    MAX(episode->t_ns, report->window.from_ns),
			    episode->earlier ? 0 : episode->end_ns - episode->t_ns);
	const char *process = "";

	if (episode->process)
		process = report_text(report, "The process was %s. ", episode->process);
	else if (episode->kinds & GPU_KINDS)
		process = "The kernel named no process. ";
	if (episode->earlier || !episode->fault)
		finding->severity = SEVERITY_NOTE;
	if (!(episode->kinds & ~(KIND_BIT(EVENT_DEVICE_LOST) | KIND_BIT(EVENT_LINK_DOWN))))
		finding->rule = "device_lost";
	finding->title = title_of(report, episode);
	finding->detail = report_text(report, "%s%s%s",
				      logged_earlier(report, episode->earlier, episode->t_ns),
				      process, buffer_text(&episode->detail));
}

/* @is_last says that no more episodes of this device follow. */
static void end_episode(struct gathering *g, struct episode *episode, bool is_last)
{
	struct report *report = g->report;

	if (episode->before < FINDINGS_MOST)
		add_finding(g, episode);
	if (is_last && episode->before >= FINDINGS_MOST) {
		struct finding *last = &report->findings.items[report->findings.count - 1];

		last->detail = report_text(report,
					   "%s The view kernel_events has %zu more of this "
					   "device's incidents.",
					   last->detail, episode->before + 1 - FINDINGS_MOST);
	}
	episode->before = is_last ? 0 : episode->before + 1;
	episode->kinds = 0;
}

static unsigned kind_bit_of(const char *name)
{
	for (enum event_kind kind = EVENT_NONE + 1; kind < EVENT_KINDS; kind++)
		if (!strcmp(name, event_kind_name(kind)))
			return KIND_BIT(kind);
	return 0;
}

static bool is_same_device(const struct episode *episode, sqlite3_stmt *row)
{
	return !strcmp(episode->device, column_text(row, DEVICE)) &&
	       episode->earlier == (column_int(row, EARLIER) == 1) &&
	       episode->fault == (column_int(row, FAULT) == 1);
}

static bool continues(const struct episode *episode, sqlite3_stmt *row)
{
	return !(episode->kinds & kind_bit_of(column_text(row, KIND))) &&
	       column_int(row, T_NS) - episode->end_ns <= FOLLOW_NS;
}

static void add_event(struct gathering *g, struct episode *episode, sqlite3_stmt *row)
{
	int64_t t_ns = column_int(row, T_NS);
	const char *detail = column_text(row, DETAIL);

	if (!episode->kinds) {
		if (!episode->before)
			episode->device = gather_text(g, row, DEVICE);
		episode->earlier = column_int(row, EARLIER) == 1;
		episode->fault = column_int(row, FAULT) == 1;
		episode->t_ns = episode->end_ns = t_ns;
		episode->process = NULL;
		buffer_clear(&episode->detail);
	}
	episode->kinds |= kind_bit_of(column_text(row, KIND));
	episode->end_ns = MAX(episode->end_ns, t_ns + MAX(column_int(row, DT_NS), 0));
	if (!episode->process && episode->before < FINDINGS_MOST)
		episode->process =
			logged_process(g->report, column_text(row, COMM), column_int(row, PID));
	buffer_printf(&episode->detail, "%s", episode->detail.size ? " " : "");
	if (column_int(row, LINES) > 0)
		buffer_printf(&episode->detail, "The log says \"%s\".", detail);
	else
		buffer_printf(&episode->detail, "%s.", detail);
}

void rule_logged_faults(struct gathering *g)
{
	sqlite3_stmt *row = db_query(g->db, events_query, WINDOW_OF(g->report));
	struct episode episode = { 0 };

	while (db_next(g->db, row)) {
		if (episode.kinds && !(is_same_device(&episode, row) && continues(&episode, row)))
			end_episode(g, &episode, !is_same_device(&episode, row));
		add_event(g, &episode, row);
	}
	if (episode.kinds)
		end_episode(g, &episode, true);
	buffer_free(&episode.detail);
}
