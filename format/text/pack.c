/* The grammar of the text form: one function for each directive. */
#include "format/text/pack.h"

#include "format/base/units.h"
#include "format/text/builder.h"
#include "format/text/lines.h"
#include "format/text/syntax.h"
#include "format/text/words.h"

#include <errno.h>
#include <inttypes.h>

/* The arguments for a "%.*s" that quotes at most 60 bytes of a word in a message. */
#define QUOTED(span) (int)MIN((span).size, 60), (span).data
#define ANOTHER_READING \
	"start another sample with '@sample TIME', or another descriptor with '@fdinfo PID/FD'"
#define refuse(packer, ...) error_set((packer)->error, -EINVAL, __VA_ARGS__)

struct packer {
	struct lines lines;
	struct builder out;
	struct error *error;
	bool started;
	bool needs_end; /* the run is unfinished unless it has an @end */
	bool sealed;	/* the open record takes no more lines */
	bool pasted;	/* the open record was started by @fdinfo */
	/* If so, its first key that no driver prints twice; see starts_again(). */
	char landmark[64];
};

static int expect_no_more(struct packer *packer, struct span rest)
{
	struct span word;

	return word_next(&rest, &word) ? refuse(packer, "'%.*s' is not expected here", QUOTED(word))
				       : 0;
}

static int parse_time(struct packer *packer, struct span word, int64_t *ns)
{
	if (units_parse_time(word, ns) < 0 || !time_is_valid(*ns))
		return refuse(packer, "'%.*s' is not a time such as 1.5s or 200ms", QUOTED(word));
	return 0;
}

static int unquote(struct packer *packer, struct span *rest, struct buffer *out)
{
	if (text_unquote(rest, out) < 0)
		return refuse(packer, "a quote is not closed, or has an escape other than "
				      "\\n, \\t, \\\", \\\\ and \\xNN");
	return 0;
}

static int start_run(struct packer *packer, const struct run *run, bool needs_end)
{
	packer->needs_end = needs_end;
	return builder_start_run(&packer->out, run);
}

static int end_run(struct packer *packer, bool ended)
{
	return builder_end_run(&packer->out, ended || !packer->needs_end);
}

static bool ends_run(struct span line)
{
	struct span word;

	return span_eat(&line, "@") && word_next(&line, &word) &&
	       (span_is_nocase(word, "end") || span_is_nocase(word, "run"));
}

/*
 * Starts a run that has no @run line. Its id is a hash of its words, read ahead from here to the
 * run's end. Blanks and line ends are left out, so the way the file was saved does not matter.
 */
static int start_unnamed_run(struct packer *packer, struct span line)
{
	struct lines ahead = { packer->lines.file };
	off_t position = ftello(ahead.file);
	uint64_t halves[] = { 1, 2 };
	struct run run = { 0 };
	struct span word;
	int r;

	do {
		while (span_next_word(&line, &word))
			for (size_t i = 0; i < COUNT_OF(halves); i++)
				halves[i] = hash_bytes(word, halves[i]);
		r = lines_next(&ahead, &line);
	} while (r > 0 && !ends_run(line));
	lines_free(&ahead);
	if (r == -ENOMEM) /* The parser meets any other error again, and can then name its line. */
		return r;
	if (fseeko(ahead.file, position, SEEK_SET) < 0)
		return -errno;
	store_le64(run.id, halves[0]);
	store_le64(run.id + 8, halves[1]);
	return start_run(packer, &run, false);
}

static int parse_run(struct packer *packer, struct span rest)
{
	struct run run = { 0 };
	struct span word;
	bool valid = word_next(&rest, &word) && word.size == 2 * sizeof(run.id);
	int r;

	for (size_t i = 0; valid && i < sizeof(run.id); i++) {
		uint64_t byte = 0;

		valid = span_to_u64((struct span){ word.data + 2 * i, 2 }, 16, &byte) >= 0;
		run.id[i] = byte;
	}
	if (!valid || !word_next(&rest, &word))
		return refuse(packer, "@run needs an id of 32 hex digits and a start time");
	r = parse_time(packer, word, &run.start_ns);
	if (r >= 0)
		r = expect_no_more(packer, rest);
	if (r >= 0)
		r = end_run(packer, false);
	return r < 0 ? r : start_run(packer, &run, true);
}

static int parse_end(struct packer *packer, struct span rest)
{
	int r = expect_no_more(packer, rest);

	return r < 0 ? r : end_run(packer, true);
}

static unsigned take_source(struct span *rest)
{
	struct span after = *rest, word;
	unsigned source = 0;

	if (!word_next(&after, &word))
		return SOURCE_GPU;
	while (source < SOURCE_KNOWN && !span_is_nocase(word, source_name(source)))
		source++;
	if (source == SOURCE_KNOWN && !word_is_numbered(word, "source", SOURCE_LIMIT, &source))
		return SOURCE_GPU;
	*rest = after;
	return source;
}

static int parse_flag(struct packer *packer, struct span word, struct frame *frame)
{
	static const char *const flag_words[] = TEXT_FLAG_WORDS;
	struct span value = word;

	for (size_t bit = 0; bit < COUNT_OF(flag_words); bit++) {
		if (span_is_nocase(word, flag_words[bit])) {
			frame->flags |= 1U << bit;
			return 0;
		}
	}
	if (word_eat(&value, "slept_before="))
		return parse_time(packer, value, &frame->slept_before_ns);
	if (word_eat(&value, "slept_after="))
		return parse_time(packer, value, &frame->slept_after_ns);
	if (word_eat(&value, "missed=") && span_to_i64(value, &frame->missed) >= 0 &&
	    time_is_valid(frame->missed))
		return 0;
	return refuse(packer, "'%.*s' is neither a source nor a flag", QUOTED(word));
}

static int parse_sample(struct packer *packer, struct span rest)
{
	const struct built_source *earlier;
	struct frame frame;
	struct span word;
	unsigned source;
	int64_t t_ns;
	int r = builder_end_frame(&packer->out);

	if (r >= 0 && !packer->out.writer)
		r = start_unnamed_run(packer, rest);
	if (r < 0)
		return r;
	if (!word_next_time(&rest, &word))
		return refuse(packer, "@sample needs a time, as in '@sample 1.5s'");
	r = parse_time(packer, word, &t_ns);
	if (r < 0)
		return r;
	source = take_source(&rest);
	earlier = &packer->out.sources[source];
	if (earlier->seen && t_ns <= earlier->last.t_ns)
		return refuse(packer, "%s is not later than the sample before it, at %s",
			      units_exact_time(t_ns).text,
			      units_exact_time(earlier->last.t_ns).text);
	frame = earlier->last;
	frame.source = source;
	frame.flags = 0;
	frame.t_ns = t_ns;
	while (r >= 0 && word_next(&rest, &word))
		r = parse_flag(packer, word, &frame);
	builder_start_frame(&packer->out, &frame);
	return r;
}

/* Appends a line's values to the open record: quoted strings, and numbers if its kind has them. */
static int parse_values(struct packer *packer, struct span rest)
{
	enum payload payload = record_type(packer->out.kind)->payload;
	unsigned bits = payload == PAYLOAD_WORDS ? 64 : 32;

	for (;;) {
		struct span word;
		int64_t signed_value;
		uint64_t value;
		char bytes[8];

		if (word_is_quoted(&rest)) {
			if (unquote(packer, &rest, &packer->out.data) < 0)
				return -EINVAL;
			continue;
		}
		if (!word_next(&rest, &word))
			return 0;
		if (payload == PAYLOAD_BYTES)
			return refuse(packer, "put '%.*s' in quotes, or on the next line",
				      QUOTED(word));
		if (packer->out.kind == RECORD_CLOCK && span_to_i64(word, &signed_value) >= 0)
			value = signed_value;
		else if (span_to_u64(word, 0, &value) < 0 || (bits == 32 && value > UINT32_MAX))
			return refuse(packer, "'%.*s' is not a number of up to %u bits",
				      QUOTED(word), bits);
		store_le64(bytes, value);
		buffer_add(&packer->out.data, bytes, bits / 8);
	}
}

static int start_record(struct packer *packer, unsigned kind)
{
	if (!packer->out.in_frame)
		return refuse(packer, "a time has to come first, as in '@sample 0s'");
	packer->sealed = packer->pasted = false;
	return builder_start_record(&packer->out, kind);
}

/* Starts a record with its name, and its time if one is given. */
static int parse_name(struct packer *packer, unsigned kind, struct span *rest)
{
	struct buffer *name = &packer->out.name;
	struct span word, after;
	int r = start_record(packer, kind);

	if (r >= 0 && word_is_quoted(rest))
		r = unquote(packer, rest, name);
	else if (r >= 0 && word_next(rest, &word))
		buffer_add(name, word.data, word.size);
	if (r < 0 || name->failed)
		return r < 0 ? r : -ENOMEM;
	if (!name->size || strlen(name->data) != name->size)
		return refuse(packer, "a record needs a name, without NUL bytes");
	if (name->size > RECORD_MAX_NAME)
		return -E2BIG;
	after = *rest;
	if (!word_next(&after, &word) || !word_eat(&word, "at="))
		return 0;
	*rest = after;
	return parse_time(packer, word, &packer->out.time_ns);
}

static int parse_record(struct packer *packer, unsigned kind, struct span rest)
{
	int r = parse_name(packer, kind, &rest);

	packer->sealed = kind == RECORD_GONE;
	return r < 0 ? r : parse_values(packer, rest);
}

static int parse_same(struct packer *packer, struct span rest)
{
	const struct entry *entry;
	int r = parse_name(packer, RECORD_FILE, &rest);

	if (r < 0)
		return r;
	entry = builder_earlier(&packer->out);
	if (!entry)
		return refuse(packer, "'%.60s' has no earlier reading to repeat",
			      packer->out.name.data);
	packer->out.kind = entry->kind;
	packer->sealed = true;
	buffer_set(&packer->out.data, buffer_span(&entry->data));
	return expect_no_more(packer, rest);
}

/* Turns the process name on an @fdinfo line into a record of /proc/PID/comm. */
static int parse_comm(struct packer *packer, uint64_t pid, struct span rest)
{
	const char *comment = memmem(rest.data, rest.size, " #", 2);
	int r = start_record(packer, RECORD_FILE);

	if (r < 0)
		return r;
	buffer_printf(&packer->out.name, "/proc/%" PRIu64 "/comm", pid);
	if (word_is_quoted(&rest)) {
		r = parse_values(packer, rest);
	} else {
		rest.size = comment ? (size_t)(comment - rest.data) : rest.size;
		buffer_printf(&packer->out.data, "%.*s", SPAN_ARGS(span_trim(rest)));
	}
	buffer_add(&packer->out.data, "\n", 1);
	return r;
}

static int parse_fdinfo(struct packer *packer, struct span rest)
{
	struct span word = { 0 }, head;
	const struct entry *earlier;
	uint64_t pid, fd = 3;
	int r = 0;

	word_next(&rest, &word);
	if ((span_cut(&word, '/', &head) && span_to_u64(word, 10, &fd) < 0) ||
	    span_to_u64(head, 10, &pid) < 0 || MAX(pid, fd) > INT32_MAX)
		return refuse(packer,
			      "@fdinfo needs a pid, as in '@fdinfo 1234' or '@fdinfo 1234/5 name'");
	if (packer->out.in_frame && packer->out.frame.source != SOURCE_GPU)
		return refuse(packer, "@fdinfo belongs in a sample of the gpu source");

	word = rest;
	if (word_next(&word, &head))
		r = parse_comm(packer, pid, rest);
	if (r >= 0)
		r = start_record(packer, RECORD_FILE);
	if (r < 0)
		return r;
	packer->pasted = true;
	*packer->landmark = '\0';
	buffer_printf(&packer->out.name, "/proc/%" PRIu64 "/fdinfo/%" PRIu64, pid, fd);
	earlier = builder_earlier(&packer->out);
	if (earlier && earlier->time_ns >= packer->out.frame.t_ns)
		return refuse(packer, "this sample has %s already; " ANOTHER_READING,
			      earlier->name);
	return 0;
}

static int parse_directive(struct packer *packer, struct span rest)
{
	static const struct {
		const char *name;
		int (*parse)(struct packer *packer, struct span rest);
	} directives[] = {
		{ "run", parse_run },	{ "sample", parse_sample }, { "fdinfo", parse_fdinfo },
		{ "same", parse_same }, { "end", parse_end },
	};
	struct span word = { "", 0 };
	unsigned kind;

	span_next_word(&rest, &word);
	for (size_t i = 0; i < COUNT_OF(directives); i++)
		if (span_is_nocase(word, directives[i].name))
			return directives[i].parse(packer, rest);
	for (kind = 0; kind < RECORD_KNOWN; kind++)
		if (span_is_nocase(word, record_type(kind)->name))
			return parse_record(packer, kind, rest);
	if (word_is_numbered(word, "kind", RECORD_KIND_LIMIT, &kind))
		return parse_record(packer, kind, rest);
	return refuse(packer, "'@%.*s' is not a directive", QUOTED(word));
}

/*
 * Whether @line starts a second reading under the same @fdinfo. That must be refused, or only the
 * first reading would count. A repeated key does not always show it, because amdgpu has printed its
 * name and client id twice. So this watches one key that is never repeated: the first that is "pos"
 * or an engine's counter.
 */
static bool starts_again(struct packer *packer, struct span line)
{
	struct span key, rest;

	span_cut(&line, ':', &key);
	if (*packer->landmark)
		return span_is(key, packer->landmark);
	rest = key;
	if (span_is(key, "pos") || span_eat(&rest, "drm-engine-") || span_eat(&rest, "drm-cycles-"))
		span_copy(key, packer->landmark, sizeof(packer->landmark));
	return false;
}

static int parse_line(struct packer *packer, struct span line)
{
	bool directive = span_eat(&line, "@");

	if (!packer->started && !directive)
		return -ENOEXEC;
	packer->started = true;
	if (memchr(line.data, '\033', line.size))
		return refuse(packer, "it has a terminal's colour codes; paste the plain text");
	if (directive)
		return parse_directive(packer, line);
	if (!packer->out.in_record || packer->sealed)
		return refuse(packer,
			      "'%.*s' belongs to no record; put a line such as '@fdinfo PID' "
			      "above it, or '#' before it",
			      QUOTED(line));
	if (line.data[0] == '"' || record_type(packer->out.kind)->payload != PAYLOAD_BYTES)
		return parse_values(packer, line);
	if (packer->pasted && starts_again(packer, line))
		return refuse(packer, "this belongs to a second reading; " ANOTHER_READING);
	buffer_add(&packer->out.data, line.data, line.size);
	buffer_add(&packer->out.data, "\n", 1);
	return 0;
}

static int parse_lines(struct packer *packer)
{
	struct span line;
	int r;

	while ((r = lines_next(&packer->lines, &line)) > 0) {
		r = parse_line(packer, line);
		if (r < 0 || packer->out.data.size > RECORD_MAX_SIZE)
			return r < 0 ? r : -E2BIG;
	}
	if (!packer->started && r != -ENOMEM)
		return -ENOEXEC;
	return r < 0 ? r : end_run(packer, false);
}

int text_pack(FILE *text, writer_sink *sink, void *arg, struct error *error)
{
	struct packer packer = { { text }, { sink, arg }, error };
	int r = parse_lines(&packer);

	if (r == -E2BIG)
		error_print(error, "past a limit: a line may have 5 MiB, " CONTAINER_LIMITS);
	else if (r < 0 && r != -EINVAL)
		error_print(error, "%s", strerror(-r));
	if (r < 0)
		error_print(error, "line %zu: %s", packer.lines.number, error->text);
	builder_free(&packer.out);
	lines_free(&packer.lines);
	return r;
}
