#include "format/perf/syntax.h"

#include <errno.h>
#include <fnmatch.h>

#define MODIFIER_LETTERS "ukhpPGHSDIWebR"

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* Removes and returns the text before the first of @stops that is not inside quotes. */
static struct span take_until(struct span *rest, const char *stops)
{
	struct span head = { rest->data, 0 };
	bool quoted = false;

	for (; head.size < rest->size; head.size++) {
		if (!quoted && is_one_of(rest->data[head.size], stops))
			break;
		quoted ^= rest->data[head.size] == '\'';
	}
	span_skip(rest, head.size);
	return head;
}

static bool eat_mark(struct span *rest, const char *mark)
{
	*rest = span_trim(*rest);
	return span_eat(rest, mark);
}

static bool is_modifier(struct span text)
{
	span_eat(&text, ":");
	for (size_t i = 0; i < text.size; i++)
		if (!is_one_of(text.data[i], MODIFIER_LETTERS))
			return false;
	return text.size;
}

/* Only a comma, a brace or the end may follow an event or a group. */
static int check_tail(struct span rest, bool after_name, struct error *error)
{
	struct span tail = span_trim(take_until(&rest, ",}"));

	if (!tail.size)
		return 0;
	if (is_modifier(tail))
		return error_set(error, -EINVAL,
				 "the modifier '%.*s' is not supported: events count the whole "
				 "machine, user and kernel alike; leave it out",
				 SPAN_ARGS(tail));
	if (after_name && tail.data[0] == ':')
		return error_set(
			error, -EINVAL,
			"tracepoints have no names here; write tracepoint/config=ID/, with "
			"the ID from /sys/kernel/tracing/events/SYSTEM/NAME/id");
	return error_set(error, -EINVAL, "expected a comma before '%.*s'", SPAN_ARGS(tail));
}

static int check_bytes(struct span text, struct error *error)
{
	if (text.size > EVENT_MAX_TEXT)
		return error_set(error, -EINVAL, "an event may have %d bytes", EVENT_MAX_TEXT);
	for (size_t i = 0; i < text.size; i++)
		if ((unsigned char)text.data[i] < ' ' && text.data[i] != '\t')
			return error_set(error, -EINVAL,
					 "an event holds a line break or control character; "
					 "put commas between events");
	return 0;
}

static int take_event(struct span *rest, struct event_text *event, struct error *error)
{
	int r;

	*rest = span_trim(*rest);
	event->whole = event->head = span_trim(take_until(rest, ",/{}:"));
	event->terms = span_of("");
	if (!event->head.size)
		return error_set(error, -EINVAL, "%s",
				 eat_mark(rest, "{") ? "groups cannot be nested"
						     : "an event's name is missing");
	event->slashes = span_eat(rest, "/");
	if (event->slashes) {
		event->terms = take_until(rest, "/");
		if (!span_eat(rest, "/"))
			return error_set(error, -EINVAL, "the closing '/' of %.*s/ is missing",
					 SPAN_ARGS(event->head));
		event->whole.size = rest->data - event->whole.data;
	}
	r = check_bytes(event->whole, error);
	return r < 0 ? r : check_tail(*rest, !event->slashes, error);
}

int syntax_next(struct event_reader *reader, struct event_text *event, struct error *error)
{
	struct span *rest = &reader->rest;
	int r;

	if (reader->started && !eat_mark(rest, ",")) {
		if (reader->in_group)
			return error_set(error, -EINVAL, "the closing '}' is missing");
		return rest->size ? error_set(error, -EINVAL, "a '}' has no '{'") : 0;
	}
	/* A list that was kept in a file may start with a byte order mark. */
	if (!reader->started)
		span_eat(rest, "\xef\xbb\xbf");
	reader->started = true;
	event->joins = reader->in_group;
	event->grouped = reader->in_group = reader->in_group || eat_mark(rest, "{");
	r = take_event(rest, event, error);
	if (!r && reader->in_group && eat_mark(rest, "}")) {
		reader->in_group = false;
		r = check_tail(*rest, false, error);
	}
	return r < 0 ? r : 1;
}

/*
 * Whether this suffix only numbers a PMU: "", "3", "_3", or the hex address that Arm's PMUs end
 * with. "_cf" does not, so "cpum" does not match cpum_cf.
 */
static bool is_instance_suffix(const char *suffix)
{
	const char *digits = suffix + (*suffix == '_');
	size_t size = strlen(digits);

	if (strspn(digits, "0123456789") == size)
		return size || !*suffix;
	return *suffix == '_' && size > 2 && strspn(digits, "0123456789abcdef") == size;
}

static bool matches_name(const char *pattern, const char *name)
{
	size_t size = strlen(pattern);

	if (strpbrk(pattern, "*?["))
		return !fnmatch(pattern, name, 0);
	if (!size || strncmp(pattern, name, size))
		return false;
	/* "uncore_iio_1" must not match uncore_iio_11. */
	if (is_one_of(pattern[size - 1], "0123456789") && name[size] && name[size] != '_')
		return false;
	return is_instance_suffix(name + size);
}

bool syntax_matches_pmu(struct span head, const char *pmu)
{
	char pattern[EVENT_MAX_TEXT + 1];
	struct span bare = span_of(pmu);

	if (!span_copy(head, pattern, sizeof(pattern)))
		return false;
	return matches_name(pattern, pmu) ||
	       (span_eat(&bare, "uncore_") && matches_name(pattern, bare.data));
}
