#include "analyze/privacy/rewrite.h"

#include "format/gpu/fdinfo.h"
#include "format/gpu/process.h"

#include <stdlib.h>

static const char *const alias_words[ALIAS_CLASSES] = {
	[ALIAS_HOST] = "host",	   [ALIAS_BOOT] = "boot",     [ALIAS_PROCESS] = "process",
	[ALIAS_CLIENT] = "client", [ALIAS_CGROUP] = "cgroup", [ALIAS_INTERFACE] = "net",
	[ALIAS_PHASE] = "phase",   [ALIAS_EVENT] = "event",   [ALIAS_TEXT] = "text",
};

struct alias {
	size_t number;
	char name[];
};

void rewriter_free(struct rewriter *rewriter)
{
	for (size_t i = 0; i < ALIAS_CLASSES; i++)
		map_free(&rewriter->aliases[i], free);
	buffer_free(&rewriter->out);
}

void rewrite_unchanged(struct rewriter *rewriter, struct span text)
{
	buffer_add(&rewriter->out, text.data, text.size);
}

static void add(struct rewriter *rewriter, const char *text)
{
	rewrite_unchanged(rewriter, span_of(text));
}

/* An empty name stays empty. */
static void add_alias(struct rewriter *rewriter, enum alias_class class, struct span name)
{
	struct map *aliases = &rewriter->aliases[class];
	struct alias *alias;

	if (!name.size)
		return;
	alias = map_get(aliases, name);
	if (!alias) {
		alias = malloc(sizeof(*alias) + name.size);
		if (alias) {
			alias->number = aliases->count + 1;
			name.data = memcpy(alias->name, name.data, name.size);
		}
		if (!alias || map_put(aliases, name, alias) < 0) {
			free(alias);
			rewriter->out.failed = true;
			return;
		}
	}
	buffer_printf(&rewriter->out, "%s%zu", alias_words[class], alias->number);
}

/* Copies @rest up to @part, which lies within it, and moves it past that part. */
static void copy_up_to(struct rewriter *rewriter, struct span *rest, struct span part)
{
	size_t before = part.data - rest->data;

	buffer_add(&rewriter->out, rest->data, before);
	span_skip(rest, before + part.size);
}

static bool is_made_of(struct span text, const char *characters)
{
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i] || !strchr(characters, text.data[i]))
			return false;
	return true;
}

void rewrite_host(struct rewriter *rewriter, struct span text)
{
	add_alias(rewriter, ALIAS_HOST, span_trim(text));
	add(rewriter, "\n");
}

void rewrite_boot_id(struct rewriter *rewriter, struct span text)
{
	add_alias(rewriter, ALIAS_BOOT, span_trim(text));
	add(rewriter, "\n");
}

void rewrite_mark(struct rewriter *rewriter, struct span text)
{
	add_alias(rewriter, ALIAS_PHASE, text);
}

/* Its status is a message, which may quote the user's paths and events. */
void rewrite_source_note(struct rewriter *rewriter, struct span text)
{
	rewrite_lines(rewriter, text, (const char *[]){ "errno:", NULL });
	add(rewriter, "status: (redacted)\n");
}

/* Who a client's user is depends on the names of those that only pass descriptors on. */
static void add_process(struct rewriter *rewriter, struct span name)
{
	if (process_is_broker(name))
		rewrite_unchanged(rewriter, name);
	else
		add_alias(rewriter, ALIAS_PROCESS, name);
}

void rewrite_comm(struct rewriter *rewriter, struct span text)
{
	add_process(rewriter, process_parse_comm(text));
	add(rewriter, "\n");
}

/* Keeps the state, parent, flags, threads and start. Later fields hold addresses. */
void rewrite_stat(struct rewriter *rewriter, struct span text)
{
	static const char kept[] = "xx----x----------x-x";
	struct process_stat stat;
	struct span word;

	if (process_parse_stat(text, &stat) < 0)
		return;
	copy_up_to(rewriter, &text, stat.comm);
	add_process(rewriter, stat.comm);
	add(rewriter, ")");
	span_skip(&text, 1);
	for (size_t i = 0; kept[i] && span_next_word(&text, &word); i++) {
		add(rewriter, " ");
		/* The state is one letter, and the parser has seen that the rest are numbers. */
		word.size = i ? word.size : 1;
		rewrite_unchanged(rewriter, kept[i] == 'x' ? word : span_of("0"));
	}
	add(rewriter, "\n");
}

/* Each level gets its own alias, so that the cgroups of one slice still share a prefix. */
void rewrite_cgroup(struct rewriter *rewriter, struct span text)
{
	struct span path, level;
	bool more;

	if (!process_parse_cgroup(text, &path))
		return;
	add(rewriter, "0::");
	do {
		more = span_cut(&path, '/', &level);
		add_alias(rewriter, ALIAS_CGROUP, level);
		add(rewriter, more ? "/" : "\n");
	} while (more);
}

static bool is_known_unit(struct span unit)
{
	static const char *const units[] = { "", "ns", "us", "ms", "Hz", "bytes", "jobs", "%" };

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (span_is(unit, units[i]))
			return true;
	return false;
}

/* The part of a field that could be somebody's words. Keys and driver names are the kernel's. */
static struct span private_part(const struct fdinfo_field *field)
{
	struct span none = { field->text.data, 0 };

	if (field->kind == FDINFO_CLIENT_NAME)
		return field->text;
	if (field->kind == FDINFO_DRIVER || field->kind == FDINFO_PDEV)
		return none;
	if (field->valid)
		return is_known_unit(field->unit) ? none : field->unit;
	return is_made_of(field->text, "0123456789.-% ") ? none : field->text;
}

void rewrite_fdinfo(struct rewriter *rewriter, struct span text)
{
	struct fdinfo_field field;
	struct span line;

	for (struct span rest = text; span_next_line(&rest, &line); text = rest) {
		struct span whole = { text.data, text.size - rest.size }; /* with its line end */
		struct span private;

		if (!fdinfo_parse_line(line, &field))
			continue;
		private = private_part(&field);
		if (private.size) {
			copy_up_to(rewriter, &whole, private);
			add_alias(rewriter,
				  field.kind == FDINFO_CLIENT_NAME ? ALIAS_CLIENT : ALIAS_TEXT,
				  private);
		}
		rewrite_unchanged(rewriter, whole);
	}
}

/* The length of an event's term, within which a quoted label may hold commas. */
static size_t term_size(struct span terms)
{
	bool quoted = false;
	size_t size = 0;

	for (; size < terms.size && (quoted || terms.data[size] != ','); size++)
		quoted ^= terms.data[size] == '\'';
	return size;
}

/* Of PMU/TERMS/, only a name=LABEL is free text: the rest had to be found in sysfs. */
static void add_event(struct rewriter *rewriter, struct span line)
{
	const char *first = memchr(line.data, '/', line.size);
	const char *last = memrchr(line.data, '/', line.size);
	struct span terms = { 0 }, key;

	if (first != last)
		terms = (struct span){ first + 1, last - first - 1 };
	while (terms.size) {
		struct span term = { terms.data, term_size(terms) };

		span_skip(&terms, MIN(term.size + 1, terms.size));
		if (span_cut(&term, '=', &key) && span_is_nocase(span_trim(key), "name")) {
			copy_up_to(rewriter, &line, term);
			add_alias(rewriter, ALIAS_EVENT, term);
		}
	}
	rewrite_unchanged(rewriter, line);
	add(rewriter, "\n");
}

void rewrite_group(struct rewriter *rewriter, struct span text)
{
	struct span line;

	rewrite_lines(rewriter, text, (const char *[]){ "cpu:", "serial:", NULL });
	while (span_next_line(&text, &line))
		if (line.size > strlen("event:") && !memcmp(line.data, "event:", strlen("event:")))
			add_event(rewriter, line);
}

/* A network interface's name is its owner's choice, or holds its MAC address. */
void rewrite_path(struct rewriter *rewriter, struct span text)
{
	const char *net = memmem(text.data, text.size, "/net/", strlen("/net/"));

	if (net) {
		struct span below = text, name;

		span_skip(&below, net - text.data + strlen("/net/"));
		span_cut(&below, '/', &name);
		copy_up_to(rewriter, &text, name);
		add_alias(rewriter, ALIAS_INTERFACE, name);
	}
	rewrite_unchanged(rewriter, text);
}

void rewrite_lines(struct rewriter *rewriter, struct span text, const char *const *starts)
{
	struct span line;

	while (span_next_line(&text, &line)) {
		const char *const *start = starts;
		struct span rest = line;

		while (*start && !span_eat(&rest, *start))
			start++;
		if (*start)
			buffer_printf(&rewriter->out, "%.*s\n", SPAN_ARGS(line));
	}
}
