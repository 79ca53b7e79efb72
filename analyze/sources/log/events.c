#include "analyze/sources/log/events.h"

static struct value text_or_null(struct span text)
{
	return text.size ? SPAN(text) : TEXT(NULL);
}

void kernel_event_put(struct import *import, const struct kernel_event *event)
{
	db_run(import->db,
	       "INSERT INTO stored_kernel_events (recording, t_ns, dt_ns, before_ns, kind, device,"
	       " pid, comm, detail, fault, basis, lines) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), INT(event->t_ns), INT(event->dt_ns), INT(event->before_ns),
	       TEXT(event_kind_name(event->kind)), text_or_null(event->device),
	       INT(event->pid ?: UNKNOWN), text_or_null(event->comm), SPAN(event->detail),
	       INT(event->fault), TEXT(event->basis), INT(event->lines));
}

static struct span field(struct span note, const char *key)
{
	struct span value = span_of("");

	span_field(note, key, &value);
	return value;
}

void kernel_event_from_dump(struct import *import, const struct reading *reading)
{
	const struct record *record = &reading->record;
	struct span name = span_of(record->name), driver = field(record->data, "driver");
	struct kernel_event event = { MAX(record->time_ns, import->first_ns),
				      .before_ns = UNKNOWN,
				      .kind = EVENT_CRASH_DUMP,
				      .device = field(record->data, "device"),
				      .fault = !span_is(field(record->data, "class"), "other"),
				      .basis = "dump" };
	struct buffer detail = { 0 };

	if (!reading->changed || !span_eat(&name, "devcoredump"))
		return;
	/* Version 1.0.0 recorded only the name of the newest dump, in a note of this one name. */
	if (!name.size) {
		name = field(record->data, "name");
		import_problem(
			import, SOURCE_RUN, "crash_dump", record->time_ns, 0,
			"A driver left a crash dump, /sys/class/devcoredump/%.*s. The kernel "
			"log of that time says which.",
			SPAN_ARGS(name));
	} else if (!span_eat(&name, "/")) {
		return;
	}
	if (record->time_ns < import->first_ns || span_is(field(record->data, "earlier"), "1"))
		event.before_ns = event.t_ns - record->time_ns;
	buffer_printf(&detail, "%s%.*s left the crash dump /sys/class/devcoredump/%.*s",
		      driver.size ? "The driver " : "A driver", SPAN_ARGS(driver), SPAN_ARGS(name));
	event.detail = buffer_span(&detail);
	kernel_event_put(import, &event);
	buffer_free(&detail);
}
