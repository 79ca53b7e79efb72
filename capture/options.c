#include "capture/options.h"

#include "capture/core/message.h"
#include "capture/core/source.h"
#include "format/base/units.h"
#include "format/record.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define HELP_INDENT 25
#define HELP_WIDTH 80
#define SOURCES_NOT_GIVEN (~0U)
#define LEAST_RING (1 << 20)
/* For an option without a letter, getopt_long() returns this plus the index of its row. */
#define LONG_ONLY 256

struct option_row;
typedef int option_parser(const struct option_row *row, char *text, struct options *options);

struct option_row {
	const char *name;
	char letter;
	const char *value; /* its name in the help; NULL for a flag */
	option_parser *parse;
	size_t offset;
	const char *help;
};

#define AT(member) offsetof(struct options, member)
#define FIELD(type) (*(type *)((char *)options + row->offset))

static int refuse(const struct option_row *row, const char *text, const char *expected)
{
	return fail(-EINVAL, "--%s: '%s' is not %s", row->name, text, expected);
}

static int parse_flag(const struct option_row *row, char *text UNUSED, struct options *options)
{
	FIELD(bool) = true;
	return 0;
}

static int parse_text(const struct option_row *row, char *text, struct options *options)
{
	FIELD(const char *) = text;
	return *text ? 0 : fail(-EINVAL, "--%s: %s is empty", row->name, row->value);
}

static int parse_list(const struct option_row *row, char *text, struct options *options)
{
	struct text_list *list = &FIELD(struct text_list);

	if (ARRAY_ADD(*list, text) < 0)
		return fail(-ENOMEM, "out of memory");
	return *text ? 0 : fail(-EINVAL, "--%s: %s is empty", row->name, row->value);
}

static int parse_time(const struct option_row *row, char *text, struct options *options)
{
	int64_t *ns = &FIELD(int64_t);

	if (units_parse_time(span_of(text), ns) < 0 || *ns < NS_PER_MS || *ns >= TIME_LIMIT_NS / 4)
		return refuse(row, text, "a time of at least 1ms, such as 100ms, 1.5s, 10m or 2h");
	return 0;
}

static int parse_ring(const struct option_row *row, char *text, struct options *options)
{
	if (units_parse_size(span_of(text), &options->ring_bytes) < 0 ||
	    options->ring_bytes < LEAST_RING)
		return refuse(row, text, "a size of at least 1M, such as 64M or 1G");
	return 0;
}

static int parse_pid(const struct option_row *row, char *text, struct options *options)
{
	uint64_t pid;

	if (span_to_u64(span_of(text), 10, &pid) < 0 || !pid || pid > INT32_MAX)
		return refuse(row, text, "a process id");
	options->pid = (int)pid;
	return 0;
}

static int parse_work(const struct option_row *row, char *text, struct options *options)
{
	uint64_t count;

	if (span_to_u64(span_of(text), 10, &count) < 0 || count > WORK_LIMIT)
		return refuse(row, text, "a whole number from 0 to 10^15");
	options->work = text;
	return 0;
}

static int parse_root(const struct option_row *row, char *text, struct options *options)
{
	int r = parse_text(row, text, options);

	for (size_t size = strlen(text); size && text[size - 1] == '/'; size--)
		text[size - 1] = '\0';
	return r;
}

/* Appends the values of -s, such as "gpu, pcie and mali, or none". Bash completion parses this. */
static void add_source_choices(struct buffer *text)
{
	const char *names[SOURCE_KNOWN];
	const struct source_type *type;
	size_t count = 0;

	for (size_t i = 0; (type = source_type_at(i)); i++)
		if (type->flags & SOURCE_SELECTABLE)
			names[count++] = source_name(type->id);
	for (size_t i = 0; i < count; i++)
		buffer_printf(text, "%s%s", !i ? "" : i + 1 < count ? ", " : " and ", names[i]);
	buffer_printf(text, ", or none");
}

static const struct source_type *find_selectable_source(struct span name)
{
	const struct source_type *type;

	for (size_t i = 0; (type = source_type_at(i)); i++)
		if ((type->flags & SOURCE_SELECTABLE) &&
		    span_is_nocase(name, source_name(type->id)))
			return type;
	return NULL;
}

static int refuse_sources(const struct option_row *row, const char *text)
{
	struct buffer expected = { 0 };
	int r;

	buffer_printf(&expected, "a list of ");
	add_source_choices(&expected);
	r = refuse(row, text, buffer_text(&expected));
	buffer_free(&expected);
	return r;
}

static int parse_sources(const struct option_row *row, char *text, struct options *options)
{
	struct span rest = span_of(text), word;
	bool more = true;

	options->sources = 0;
	while (more && !span_is_nocase(span_trim(span_of(text)), "none")) {
		const struct source_type *type;

		more = span_cut(&rest, ',', &word);
		type = find_selectable_source(span_trim(word));
		if (!type)
			return refuse_sources(row, text);
		options->required |= SOURCE_BIT(type->id);
	}
	return 0;
}

/* Returns the index of @text among the row's choices "a|b|c", or -EINVAL after a message. */
static int choose(const struct option_row *row, const char *text)
{
	struct span rest = span_of(row->value), word;

	for (int place = 0; span_next(&rest, '|', &word); place++)
		if (span_is_nocase(word, text))
			return place;
	return refuse(row, text, row->value);
}

static int parse_pcie_by(const struct option_row *row, char *text, struct options *options)
{
	int place = choose(row, text);

	options->pcie_by = PCIE_BY_STACK + MAX(place, 0);
	return MIN(place, 0);
}

static int parse_len_mode(const struct option_row *row, char *text, struct options *options)
{
	int place = choose(row, text);

	options->len_mode = LEN_MODE_OPTION_PAYLOAD + MAX(place, 0);
	return MIN(place, 0);
}

static int show_version(const struct option_row *row UNUSED, char *text UNUSED,
			struct options *options UNUSED)
{
	printf("pcap-rec %s (format version %d)\n", VERSION, FORMAT_VERSION);
	return 1;
}

static option_parser show_help;

static const struct option_row rows[] = {
	{ "output", 'o', "FILE", parse_text, AT(output),
	  "Write here; - is stdout (default: HOST-DATE-TIME.pcrec)" },
	{ "force", 0, NULL, parse_flag, AT(force), "Replace an existing file" },
	{ "interval", 'i', "TIME", parse_time, AT(interval_ns),
	  "Sample this often (default: 100ms)" },
	{ "duration", 'd', "TIME", parse_time, AT(duration_ns), "Stop after this long" },
	{ "sources", 's', "LIST", parse_sources, 0, "(default: all that work)" },
	{ "event", 'e', "EVENT", parse_list, AT(events), "Also count this perf event; repeatable" },
	{ "file", 'f', "GLOB", parse_list, AT(files), "Also sample these files; repeatable" },
	{ "pid", 'p', "PID", parse_pid, 0, "GPU clients of this process and its descendants only" },
	{ "list", 0, NULL, parse_flag, AT(list),
	  "Show what can be recorded here, and why not the rest" },
	{ "list-events", 0, NULL, parse_flag, AT(list_events),
	  "The same, with every event for -e" },
	{ "root", 0, "DIR", parse_root, AT(root), "Use DIR/proc, DIR/sys and DIR/dev" },
	{ "host", 0, "NAME", parse_text, AT(host), "Record this as the machine's name" },
	{ "enable-profiling", 0, NULL, parse_flag, AT(enable_profiling),
	  "Unlock Mali's usage and counters until exit" },
	{ "wake-sensors", 0, NULL, parse_flag, AT(wake_sensors),
	  "Read sensors even if that wakes an idle GPU" },
	{ "pcie-by", 0, "stack|port|device", parse_pcie_by, 0,
	  "How finely to count PCIe traffic (default: stack)" },
	{ "pcie-map", 0, "FILE", parse_text, AT(pcie_map),
	  "Store this map of stacks to buses in the recording" },
	{ "pcie-peer", 0, NULL, parse_flag, AT(pcie_peer),
	  "Also count Intel's traffic between devices, by turns" },
	{ "len-mode", 0, "payload|headers|both", parse_len_mode, 0,
	  "What HiSilicon counts of a packet (default: payload)" },
	{ "ring", 0, "SIZE", parse_ring, 0, "Keep the last SIZE bytes in the directory -o names" },
	{ "quiet", 'q', NULL, parse_flag, AT(quiet), "Show no progress and no summary" },
	{ "mark", 0, "TEXT", parse_text, AT(mark), "Tell a running recorder: a phase starts now" },
	{ "work", 0, "N", parse_work, 0, "Tell it: N units of work were done in this phase" },
	{ "save", 0, "FILE", parse_text, AT(save), "Tell it: write the ring out as one file" },
	{ "help", 'h', NULL, show_help, 0, "Show this help" },
	{ "version", 'V', NULL, show_version, 0, "Show the version" },
};

static void print_option(const struct option_row *row)
{
	int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
	struct buffer help = { 0 };

	width += printf("--%s%s%s", row->name, row->value ? " " : "", row->value ? row->value : "");
	if (width >= HELP_INDENT) {
		putchar('\n');
		width = 0;
	}
	printf("%*s", HELP_INDENT - 1 - width, "");
	if (row->parse == parse_sources) {
		buffer_printf(&help, "Of ");
		add_source_choices(&help);
	}
	buffer_printf(&help, " %s", row->help);
	print_wrapped(buffer_span(&help), HELP_INDENT, HELP_WIDTH - HELP_INDENT);
	buffer_free(&help);
}

static int show_help(const struct option_row *unused UNUSED, char *text UNUSED,
		     struct options *options UNUSED)
{
	puts("Usage: pcap-rec [OPTION...] [-- COMMAND [ARG...]]\n\n"
	     "Records what GPUs and PCIe links do (not network packets), until the duration\n"
	     "ends, COMMAND exits or it is interrupted. pcap-an explains the recording.\n");
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		print_option(&rows[i]);
	puts("\nTIME is like 100ms, 1.5s, 10m or 2h. SIZE is like 64M or 1G.\n\n"
	     "Examples:\n"
	     "  pcap-rec --list                          see what this machine offers\n"
	     "  sudo pcap-rec -d 30s -o run.pcrec        record all of it for 30 s\n"
	     "  pcap-rec -o run.pcrec -- ./benchmark     record while a program runs\n"
	     "  pcap-rec -o run.pcrec --mark loading     start a phase in that recording\n"
	     "  sudo pcap-rec --ring 64M -o /var/lib/pcap-rec     leave it on for ever\n"
	     "  ssh board pcap-rec -d 10s -o - | pcap-an -        record there, report here");
	return 1;
}

static int value_of(const struct option_row *row)
{
	return row->letter ? row->letter : LONG_ONLY + (int)(row - rows);
}

static const struct option_row *row_of(int value)
{
	for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++)
		if (value_of(row) == value)
			return row;
	return NULL;
}

static int refuse_option(const struct option_row *row, const char *typed)
{
	if (row)
		return fail(-EINVAL, "--%s %s %s; see pcap-rec --help", row->name,
			    row->value ? "needs" : "takes", row->value ? row->value : "no value");
	if (optopt)
		return fail(-EINVAL, "unknown option '-%c'; see pcap-rec --help", optopt);
	return fail(-EINVAL, "unknown option '%s'; see pcap-rec --help", typed);
}

static int parse_all(struct options *options, int argc, char **argv)
{
	struct option longs[COUNT_OF(rows) + 1] = { 0 };
	char letters[2 * COUNT_OF(rows) + 2] = "+", *end = letters + 1;
	int value, r = 0;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		longs[i] =
			(struct option){ rows[i].name, !!rows[i].value, NULL, value_of(&rows[i]) };
		if (rows[i].letter)
			*end++ = rows[i].letter;
		if (rows[i].letter && rows[i].value)
			*end++ = ':';
	}
	opterr = 0;
	while (!r && (value = getopt_long(argc, argv, letters, longs, NULL)) >= 0) {
		const struct option_row *row = row_of(value);

		/* "-o $UNSET -- command" lacks a value; it does not name a file "--". */
		if (!row || !strcmp(argv[optind - 1], "--"))
			r = refuse_option(row ? row : row_of(optopt), argv[optind - 1]);
		else
			r = row->parse(row, optarg, options);
	}
	if (r)
		return r;
	if (optind > 1 && !strcmp(argv[optind - 1], "--")) {
		options->command = argv + optind;
		return optind < argc ? 0 : fail(-EINVAL, "no command follows --");
	}
	if (optind < argc)
		return fail(-EINVAL,
			    "'%s' is not an option; a command goes after --, an output after -o",
			    argv[optind]);
	return 0;
}

static int failure_status(char **argv)
{
	while (*argv && strcmp(*argv, "--"))
		argv++;
	return *argv && argv[1] ? STATUS_FAILED_WITH_COMMAND : STATUS_FAILED;
}

/* Adds the sources that other options ask for and, if there was no -s, the default ones. */
static void choose_sources(struct options *options)
{
	const struct source_type *type;
	unsigned defaults = 0;

	for (size_t i = 0; (type = source_type_at(i)); i++) {
		bool left_out = options->ring_bytes && (type->flags & SOURCE_NOT_IN_RING);

		if ((type->flags & SOURCE_BY_DEFAULT) && !left_out)
			defaults |= SOURCE_BIT(type->id);
		if (type->is_requested && type->is_requested(options))
			options->required |= SOURCE_BIT(type->id);
	}
	if (options->sources == SOURCES_NOT_GIVEN)
		options->sources = defaults;
	options->sources |= options->required;
}

bool options_is_request(const struct options *options)
{
	return options->mark || options->work || options->save;
}

int options_parse(struct options *options, int argc, char **argv)
{
	int r;

	*options = (struct options){ .interval_ns = 100 * NS_PER_MS,
				     .sources = SOURCES_NOT_GIVEN,
				     .root = "",
				     .len_mode = LEN_MODE_OPTION_PAYLOAD,
				     .failure_status = failure_status(argv) };
	r = parse_all(options, argc, argv);
	if (r)
		return r;
	options->list |= options->list_events;
	choose_sources(options);

	if (options->command && (options->list || options_is_request(options)))
		return fail(-EINVAL, "a command does not go with --list, --mark, --work or --save");
	if (options->ring_bytes && !options->list &&
	    (!options->output || !strcmp(options->output, "-")))
		return fail(-EINVAL, "--ring needs a directory: -o DIR");
	if (options->mark && strlen(options->mark) > MARK_MAX_SIZE)
		return fail(-EINVAL, "--mark: the text is longer than %d bytes", MARK_MAX_SIZE);
	return 0;
}
