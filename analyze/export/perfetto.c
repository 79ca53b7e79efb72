/* Field numbers are those of protos/perfetto/trace/ in Perfetto's source. */
#include "analyze/export/perfetto.h"

#include "format/base/bytes.h"
#include "format/base/map.h"

enum wire {
	WIRE_VARINT,
	WIRE_DOUBLE,
	WIRE_BYTES
};

enum field {
	TRACE_PACKET = 1,

	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_TRACK_DESCRIPTOR = 60,

	SNAPSHOT_CLOCK = 1,
	SNAPSHOT_PRIMARY_CLOCK = 2,
	CLOCK_ID = 1,
	CLOCK_TIMESTAMP = 2,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	COUNTER_UNIT = 3,
	COUNTER_UNIT_NAME = 6,

	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,
	EVENT_DOUBLE_VALUE = 44,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
};

enum {
	ID_REALTIME = 1,
	ID_MONOTONIC = 3,
	ID_BOOTTIME = 6
};
enum {
	TYPE_BEGIN = 1,
	TYPE_END,
	TYPE_INSTANT,
	TYPE_COUNTER
};
enum {
	UNIT_BYTES = 3
};

/* Perfetto's own service numbers its sequences from 1, so this is not one of a system trace's. */
#define SEQUENCE_ID 0x70636170
#define NO_TIME (-1)

static void put_varint(struct buffer *out, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value > 0x7f; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	buffer_add(out, bytes, size);
}

static void put_integer(struct buffer *out, enum field field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

static void put_double(struct buffer *out, enum field field, double value)
{
	uint8_t bytes[sizeof(value)];
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	store_le64(bytes, bits);
	put_varint(out, field << 3 | WIRE_DOUBLE);
	buffer_add(out, bytes, sizeof(bytes));
}

static void put_bytes(struct buffer *out, enum field field, struct span bytes)
{
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, bytes.size);
	buffer_add(out, bytes.data, bytes.size);
}

/* Moves @inner into a field of @out. */
static void put_message(struct buffer *out, enum field field, struct buffer *inner)
{
	put_bytes(out, field, buffer_span(inner));
	buffer_clear(inner);
}

/* Writes trace->message as a packet. */
static void write_packet(struct trace *trace, enum field field, int64_t ns)
{
	if (ns != NO_TIME)
		put_integer(&trace->packet, PACKET_TIMESTAMP, ns);
	put_integer(&trace->packet, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	put_message(&trace->packet, field, &trace->message);
	put_message(&trace->message, TRACE_PACKET, &trace->packet);
	fwrite(buffer_text(&trace->message), 1, trace->message.size, trace->file);
	buffer_clear(&trace->message);
}

static void put_clock(struct trace *trace, int id, int64_t ns)
{
	if (ns < 0)
		return;
	put_integer(&trace->part, CLOCK_ID, id);
	put_integer(&trace->part, CLOCK_TIMESTAMP, ns);
	put_message(&trace->message, SNAPSHOT_CLOCK, &trace->part);
}

void trace_clocks(struct trace *trace, int64_t boottime_ns, int64_t monotonic_ns, int64_t unix_ns)
{
	put_clock(trace, ID_BOOTTIME, boottime_ns);
	put_clock(trace, ID_MONOTONIC, monotonic_ns);
	put_clock(trace, ID_REALTIME, unix_ns);
	put_integer(&trace->message, SNAPSHOT_PRIMARY_CLOCK, ID_BOOTTIME);
	write_packet(trace, PACKET_CLOCK_SNAPSHOT, NO_TIME);
}

/* Ids are shared with any trace that ours is joined to, so they are scattered, and never 0. */
static uint64_t start_track(struct trace *trace)
{
	uint8_t number[sizeof(trace->tracks)];
	uint64_t id;

	store_le64(number, ++trace->tracks);
	id = hash_bytes((struct span){ (const char *)number, sizeof(number) }, trace->seed) | 1;
	put_integer(&trace->message, TRACK_UUID, id);
	return id;
}

uint64_t trace_process(struct trace *trace, int64_t ns, int64_t pid, const char *name)
{
	uint64_t id = start_track(trace);

	put_integer(&trace->part, PROCESS_PID, pid);
	put_bytes(&trace->part, PROCESS_NAME, span_of(name));
	put_message(&trace->message, TRACK_PROCESS, &trace->part);
	write_packet(trace, PACKET_TRACK_DESCRIPTOR, ns);
	return id;
}

uint64_t trace_counter(struct trace *trace, uint64_t process, const char *name, const char *unit)
{
	uint64_t id = start_track(trace);

	put_bytes(&trace->message, TRACK_NAME, span_of(name));
	if (process)
		put_integer(&trace->message, TRACK_PARENT_UUID, process);
	if (!strcmp(unit, "bytes"))
		put_integer(&trace->part, COUNTER_UNIT, UNIT_BYTES);
	else if (*unit)
		put_bytes(&trace->part, COUNTER_UNIT_NAME, span_of(unit));
	put_message(&trace->message, TRACK_COUNTER, &trace->part);
	write_packet(trace, PACKET_TRACK_DESCRIPTOR, NO_TIME);
	return id;
}

uint64_t trace_track(struct trace *trace, const char *name)
{
	uint64_t id = start_track(trace);

	put_bytes(&trace->message, TRACK_NAME, span_of(name));
	write_packet(trace, PACKET_TRACK_DESCRIPTOR, NO_TIME);
	return id;
}

static void write_event(struct trace *trace, uint64_t track, int type, int64_t ns)
{
	put_integer(&trace->message, EVENT_TYPE, type);
	put_integer(&trace->message, EVENT_TRACK_UUID, track);
	write_packet(trace, PACKET_TRACK_EVENT, ns);
}

void trace_value(struct trace *trace, uint64_t counter, int64_t ns, double value)
{
	put_double(&trace->message, EVENT_DOUBLE_VALUE, value);
	write_event(trace, counter, TYPE_COUNTER, ns);
}

void trace_slice(struct trace *trace, uint64_t track, int64_t ns, int64_t dt_ns, const char *name,
		 const char *detail)
{
	put_bytes(&trace->message, EVENT_NAME, span_of(name));
	if (detail) {
		put_bytes(&trace->part, ANNOTATION_NAME, span_of("detail"));
		put_bytes(&trace->part, ANNOTATION_STRING, span_of(detail));
		put_message(&trace->message, EVENT_ANNOTATION, &trace->part);
	}
	write_event(trace, track, dt_ns > 0 ? TYPE_BEGIN : TYPE_INSTANT, ns);
	if (dt_ns > 0)
		write_event(trace, track, TYPE_END, ns + dt_ns);
}

void trace_free(struct trace *trace)
{
	buffer_free(&trace->packet);
	buffer_free(&trace->message);
	buffer_free(&trace->part);
}
