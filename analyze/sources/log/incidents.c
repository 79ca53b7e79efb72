#include "analyze/sources/log/incidents.h"

#include <stdlib.h>

#define REPEAT_NS (400 * NS_PER_MS)
#define FOLLOW_NS (10 * NS_PER_S)
#define OPEN_MOST 64
#define QUOTES_MOST 3

struct incident {
	struct kernel_event event;
	struct buffer device, comm, detail;
	int64_t first_ns, last_ns; /* by the kernel's clock, which is exact between two lines */
	bool has_message[LOG_MESSAGES_MOST];
	size_t quotes;
};

static void incident_free(struct incident *incident)
{
	buffer_free(&incident->device);
	buffer_free(&incident->comm);
	buffer_free(&incident->detail);
	free(incident);
}

static void close_incident(struct incidents *incidents, struct import *import, size_t index)
{
	struct incident *incident = incidents->items[index];

	incident->event.dt_ns = incident->last_ns - incident->first_ns;
	incident->event.device = buffer_span(&incident->device);
	incident->event.comm = buffer_span(&incident->comm);
	incident->event.detail = buffer_span(&incident->detail);
	kernel_event_put(import, &incident->event);
	incident_free(incident);
	memmove(incidents->items + index, incidents->items + index + 1,
		(--incidents->count - index) * sizeof(struct incident *));
}

/*
 * A storm that goes on is cut at each minute of the run. Its rows then do not depend on how long
 * before a replay began.
 */
static bool is_over(const struct incident *incident, const struct logged *logged)
{
	int64_t minute_ns = logged->t_ns - logged->t_ns % NS_PER_MINUTE;

	return logged->line.time_ns - incident->last_ns > FOLLOW_NS ||
	       logged->line.time_ns < incident->first_ns - FOLLOW_NS ||
	       incident->event.t_ns < minute_ns - FOLLOW_NS;
}

static bool is_recent(const struct incident *incident, const struct logged *logged)
{
	return logged->line.time_ns - incident->last_ns <= REPEAT_NS;
}

static bool may_share(const struct incident *incident, const struct logged *logged)
{
	return span_equal(buffer_span(&incident->device), logged->device) &&
	       (!incident->event.pid || !logged->match.pid ||
		incident->event.pid == logged->match.pid);
}

static void name_process(struct incident *incident, const struct log_match *match)
{
	if (!incident->comm.size)
		kmsg_unescape(&incident->comm, match->comm);
	incident->event.pid = incident->event.pid ?: match->pid;
}

static struct incident *find_or_open(struct incidents *incidents, struct import *import,
				     const struct logged *logged, enum event_kind kind)
{
	bool fault = log_message_is_fault(logged->match.message);
	struct incident *incident;

	for (size_t i = incidents->count; i--;) {
		incident = incidents->items[i];
		if (incident->event.kind != kind || incident->event.fault != fault ||
		    !may_share(incident, logged))
			continue;
		if (is_recent(incident, logged) || !incident->has_message[logged->match.index])
			return incident;
		break;
	}
	if (incidents->count == OPEN_MOST)
		close_incident(incidents, import, 0);
	incident = allocate(sizeof(*incident));
	*APPEND(*incidents) = incident;
	incident->event = (struct kernel_event){ logged->t_ns, .before_ns = logged->before_ns,
						 .kind = kind, .fault = fault, .basis = "log" };
	incident->first_ns = incident->last_ns = logged->line.time_ns;
	buffer_set(&incident->device, logged->device);
	return incident;
}

/* The matched words, without the "DRIVER DEVICE: " before them and a bracket that stays open. */
static void quote(struct buffer *detail, const struct logged *logged)
{
	struct span text = logged->match.text, rest = text, driver, device;

	if (span_next_word(&rest, &driver) && span_next_word(&rest, &device) &&
	    span_eat_suffix(&device, ":") && span_equal(device, logged->device))
		text = span_trim(rest);
	while (text.size && strchr(",:( ", text.data[text.size - 1]))
		text.size--;
	buffer_printf(detail, "%s", detail->size ? "; " : "");
	kmsg_unescape(detail, text);
	if (logged->match.message->meaning)
		buffer_printf(detail, " (%s)", logged->match.message->meaning);
}

static void add_line(struct incidents *incidents, struct import *import,
		     const struct logged *logged, enum event_kind kind)
{
	struct incident *incident = find_or_open(incidents, import, logged, kind);
	bool is_implied = kind != logged->match.message->kind;

	if (is_implied && !incident->detail.size)
		buffer_printf(&incident->detail, "This driver resets the GPU after each hang");
	if (!is_implied && !incident->has_message[logged->match.index] &&
	    incident->quotes++ < QUOTES_MOST)
		quote(&incident->detail, logged);
	incident->has_message[logged->match.index] = true;
	incident->event.lines += !is_implied;
	incident->last_ns = MAX(incident->last_ns, logged->line.time_ns);
	name_process(incident, &logged->match);
}

static void name_culprit(struct incidents *incidents, const struct logged *logged)
{
	for (size_t i = 0; i < incidents->count; i++) {
		struct incident *incident = incidents->items[i];

		if (incident->event.kind > EVENT_GPU_FAULT || !is_recent(incident, logged) ||
		    !may_share(incident, logged))
			continue;
		name_process(incident, &logged->match);
		incident->event.lines += incident->event.lines > 0;
	}
}

void incidents_add(struct incidents *incidents, struct import *import, const struct logged *logged)
{
	const struct log_message *message = logged->match.message;

	for (size_t i = 0; i < incidents->count;) {
		if (is_over(incidents->items[i], logged))
			close_incident(incidents, import, i);
		else
			i++;
	}
	if (message->kind != EVENT_NONE)
		add_line(incidents, import, logged, message->kind);
	else if (logged->match.comm.data)
		name_culprit(incidents, logged);
	if (message->flags & LOG_THEN_RESETS)
		add_line(incidents, import, logged, EVENT_GPU_RESET);
}

void incidents_close(struct incidents *incidents, struct import *import)
{
	while (incidents->count)
		close_incident(incidents, import, 0);
}

void incidents_free(struct incidents *incidents)
{
	for (size_t i = 0; i < incidents->count; i++)
		incident_free(incidents->items[i]);
	free(incidents->items);
}
