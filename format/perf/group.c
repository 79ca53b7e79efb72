#include "format/perf/group.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

void group_note_print(struct buffer *out, int cpu, uint64_t serial,
		      const struct group_event *events, size_t count)
{
	buffer_printf(out, "cpu: %d\nserial: %" PRIu64 "\n", cpu, serial);
	for (const struct group_event *event = events; event < events + count; event++) {
		buffer_printf(out, "event: pmu=%s type=%" PRIu32, event->pmu, event->attr.type);
		for (size_t i = 0; i < PMU_WORDS; i++)
			if (!i || event->attr.config[i])
				buffer_printf(out, " %s=0x%" PRIx64, pmu_word_names[i],
					      event->attr.config[i]);
		if (event->text.size)
			buffer_printf(out, " text=%.*s", SPAN_ARGS(event->text));
		buffer_add(out, "\n", 1);
	}
}

static int parse_attribute(struct span key, struct span value, struct group_event *event)
{
	uint64_t type;

	if (span_is(key, "pmu"))
		return span_copy(value, event->pmu, sizeof(event->pmu)) ? 0 : -EINVAL;
	if (span_is(key, "type")) {
		if (span_to_u64(value, 0, &type) < 0 || type > UINT32_MAX)
			return -EINVAL;
		event->attr.type = type;
	}
	for (size_t i = 0; i < PMU_WORDS; i++)
		if (span_is(key, pmu_word_names[i]))
			return span_to_u64(value, 0, &event->attr.config[i]);
	return 0;
}

static int parse_event(struct span line, struct group_event *event)
{
	struct span word, key;

	*event = (struct group_event){ .text = span_of("") };
	for (;;) {
		line = span_trim(line);
		if (span_eat(&line, "text=")) {
			event->text = line;
			return 0;
		}
		if (!span_next_word(&line, &word))
			return 0;
		if (!span_cut(&word, '=', &key) || parse_attribute(key, word, event) < 0)
			return -EINVAL;
	}
}

int group_note_parse(struct span text, struct group_note *note)
{
	struct span line;
	uint64_t cpu;

	if (!span_field(text, "cpu", &line) || span_to_u64(line, 10, &cpu) < 0 || cpu >= CPUS_LIMIT)
		return -EINVAL;
	note->cpu = cpu;
	note->count = 0;
	while (span_next_line(&text, &line)) {
		if (!span_eat(&line, "event:"))
			continue;
		if (note->count == GROUP_MAX_EVENTS ||
		    parse_event(line, &note->events[note->count++]) < 0)
			return -EINVAL;
	}
	return note->count ? 0 : -EINVAL;
}

static bool is_reading(struct span data)
{
	return words_count(data) > GROUP_WORD_VALUES &&
	       words_get(data, GROUP_WORD_COUNT) == words_count(data) - GROUP_WORD_VALUES;
}

static bool subtract(struct span before, struct span after, size_t word, uint64_t *difference)
{
	return !__builtin_sub_overflow(words_get(after, word), words_get(before, word), difference);
}

static int subtract_times(struct span before, struct span after, size_t index,
			  struct group_delta *delta)
{
	*delta = (struct group_delta){ .amount = NAN, .per_s = NAN };
	if (!is_reading(before) || !is_reading(after))
		return -EINVAL;
	/*
	 * When a CPU goes offline the kernel breaks up its groups, and their readings get shorter.
	 */
	if (after.size != before.size)
		return after.size < before.size ? -ENODEV : -ESTALE;
	if (index >= words_get(after, GROUP_WORD_COUNT))
		return -EINVAL;
	if (!subtract(before, after, GROUP_WORD_ENABLED_NS, &delta->enabled_ns) ||
	    !subtract(before, after, GROUP_WORD_RUNNING_NS, &delta->running_ns))
		return -ESTALE;
	if (!delta->enabled_ns)
		return -ENODEV;
	return delta->running_ns ? 0 : -EAGAIN;
}

int group_delta(struct span before, struct span after, size_t index, struct group_delta *delta)
{
	int r = subtract_times(before, after, index, delta);

	if (r < 0)
		return r;
	if (!subtract(before, after, GROUP_WORD_VALUES + index, &delta->raw))
		return -ESTALE;
	delta->coverage = MIN((double)delta->running_ns / (double)delta->enabled_ns, 1);
	delta->amount = (double)delta->raw / delta->coverage;
	delta->per_s = (double)delta->raw * NS_PER_S / (double)delta->running_ns;
	return 0;
}

int group_level(struct span before, struct span after, size_t index, struct group_delta *delta)
{
	int r = subtract_times(before, after, index, delta);

	if (r < 0)
		return r;
	delta->raw = words_get(after, GROUP_WORD_VALUES + index);
	/* The msr driver gives -1 for a thermal margin that is not valid. */
	if (delta->raw > INT64_MAX)
		return -EINVAL;
	delta->running_ns = delta->enabled_ns;
	delta->amount = (double)delta->raw;
	delta->coverage = 1;
	return 0;
}

/* The margin allows for drift between perf's clock and the recorder's. */
bool group_fell_behind(uint64_t enabled_ns, int64_t elapsed_ns)
{
	int64_t least_ns = elapsed_ns - elapsed_ns / 16 - NS_PER_MS;

	return enabled_ns < (uint64_t)MAX(least_ns, 1);
}
