/* pcap-an's command line: a table of options, and one of subcommands. */
#include "analyze/base/arguments.h"
#include "analyze/base/message.h"
#include "analyze/db/sqlite.h"
#include "analyze/input/input.h"
#include "analyze/input/pipe.h"
#include "format/record.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum option_type {
	FLAG,
	TEXT,
	LIST
};

struct option_row {
	const char *name, *value; /* the value's name in the help */
	enum option_type type;
	size_t offset;
	const char *help;
};

#define AT(member) offsetof(struct arguments, member)
#define OPTION_VALUE 256 /* plus the row: what getopt returns for it */

static const struct option_row option_rows[] = {
	{ "output", "FILE", TEXT, AT(output), "The file to write; also -o FILE" },
	{ "json", "", FLAG, AT(json), "Print JSON" },
	{ "csv", "", FLAG, AT(csv), "Print CSV, with a header row" },
	{ "markdown", "", FLAG, AT(markdown), "Print Markdown" },
	{ "junit", "FILE", TEXT, AT(junit), "Also write JUnit XML, for a CI server's test tab" },
	{ "html", "FILE", TEXT, AT(html), "Write one offline page with timelines" },
	{ "perfetto", "FILE", TEXT, AT(perfetto), "Write a trace for ui.perfetto.dev" },
	{ "prometheus", "FILE", TEXT, AT(prometheus),
	  "Write metrics for node_exporter's textfile collector" },
	{ "follow", "", FLAG, AT(follow), "Keep the metrics up to date as INPUT grows" },
	{ "tables", "DIR", TEXT, AT(tables), "Write rows as JSON lines, for Spark or DuckDB" },
	{ "view", "NAME", LIST, AT(views), "Write this view, not the usual ones; repeatable" },
	{ "base", "INPUT", LIST, AT(bases), "A baseline run, or a folder of them; repeatable" },
	{ "fail-over", "PERCENT", TEXT, AT(fail_over), "Fail if a cost rises by more than this" },
	{ "metric", "GLOB", LIST, AT(metrics), "Compare only these; repeatable" },
	{ "run", "N", TEXT, AT(run), "Of several runs, this one: its number, or its id" },
	{ "host", "GLOB", TEXT, AT(host), "Only the runs of these hosts" },
	{ "from", "TIME", TEXT, AT(from),
	  "Start here: 90s, -5m (from the end), or the device's 14:03" },
	{ "to", "TIME", TEXT, AT(to), "End here; also like '2026-03-01 14:03:20+01:00'" },
	{ "at", "TIME", TEXT, AT(at), "Show this moment: 90s, -5m, or the device's 14:03" },
	{ "once", "", FLAG, AT(once), "Print one screen as plain text" },
	{ "keep", "TIME", TEXT, AT(keep),
	  "Drop what is this much older than its host's newest sample" },
	{ "redact", "", FLAG, AT(redact), "Replace names with aliases, and leave out -f files" },
	{ "pcie-map", "FILE", TEXT, AT(pcie_map), "Tie PMUs to root buses as this file says" },
	{ "force", "", FLAG, AT(force), "Replace an existing file" },
};

struct command {
	const char *name;
	int (*run)(const struct arguments *arguments);
	const char *usage; /* a first word other than INPUT, TEXT or an option is the operand */
	const char *options, *required;
	const char *summary, *example;
};

static const struct command commands[] = {
	{ "report", command_report, "INPUT... [--json | --html FILE]",
	  "json html run host from to pcie-map force", NULL, "Say what happened; the default",
	  "run.pcrec --from 14:02 --html hang.html" },
	{ "top", command_top, "[INPUT] [--once]", "once at run host pcie-map", NULL,
	  "Watch a machine live, or play a recording", "/var/lib/pcap-rec" },
	{ "sql", command_sql, "QUERY INPUT... [--csv | --json]",
	  "csv json run host from to pcie-map", NULL, "Run a query on the views",
	  "'SELECT comm, engine, utilization FROM gpu_totals' run.pcrec" },
	{ "views", command_views, "[VIEW]", "markdown", NULL,
	  "List the views, or explain the columns of one", "gpu_usage" },
	{ "export", command_export, "INPUT... --perfetto FILE | --prometheus FILE | --tables DIR",
	  "perfetto prometheus follow tables view run host from to pcie-map force", NULL,
	  "Write a Perfetto trace, Prometheus metrics or tables of rows",
	  "run.pcrec --perfetto run.pftrace" },
	{ "diff", command_diff, "--base INPUT INPUT [--fail-over PERCENT]",
	  "base fail-over metric run host json markdown junit force pcie-map", "base",
	  "Compare a run with baselines", "--base main.pcrec branch.pcrec --fail-over 5" },
	{ "check", command_check, "RULES.sql INPUT...",
	  "run host from to json markdown junit force pcie-map", NULL,
	  "Fail if a rule selects any row", "limits.sql run.pcrec" },
	{ "import", command_import, "INPUT... -o DB [--keep TIME]",
	  "output run host from to keep pcie-map force", "output",
	  "Make an SQLite database, or add to one", "*.pcrec -o fleet.db" },
	{ "info", command_info, "INPUT...", "run host from to", NULL,
	  "Show what a recording holds, and the names in it", "run.pcrec" },
	{ "verify", command_verify, "INPUT...", "", NULL, "Say whether it is whole, or where not",
	  "run.pcrec" },
	{ "dump", command_dump, "INPUT...", "", NULL, "Print the text form",
	  "run.pcrec > run.txt" },
	{ "pack", command_pack, "TEXT... -o FILE", "output force", "output",
	  "Turn the text form into a recording", "run.txt -o run.pcrec" },
	{ "cut", command_cut, "INPUT... -o FILE [--from TIME] [--to TIME] [--redact]",
	  "output run host from to redact force", "output",
	  "Make a smaller recording that stands alone",
	  "run.pcrec --from -2m --redact -o share.pcrec" },
	{ "map", command_map, "INPUT...", "run host pcie-map", NULL,
	  "Propose which PCIe PMU counts which root bus", "run.pcrec > server.map" },
};

static bool accepts(const struct command *command, const char *option)
{
	struct span rest = span_of(command->options), word;

	while (span_next_word(&rest, &word))
		if (span_is(word, option))
			return true;
	return false;
}

static int show_help(void)
{
	puts("Usage: pcap-an [SUBCOMMAND] [OPTION...] INPUT...\n\n"
	     "Explains what pcap-rec recorded of GPUs and PCIe links (not network packets).\n"
	     "INPUT is a recording, its text form, a folder or ring, - for stdin, or, for\n"
	     "report, sql, export, diff and check, a database made by import.\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-8s %s\n", commands[i].name, commands[i].summary);
	puts("\npcap-an SUBCOMMAND --help shows its options; --version shows the version.\n"
	     "Exit status: 0 fine, 1 diff or check failed, 2 usage error or nothing usable,\n"
	     "3 damaged input or no comparison possible.\n\nExamples:\n  pcap-an run.pcrec");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (i < 3 || commands[i].run == command_diff)
			printf("  pcap-an %s %s\n", commands[i].name, commands[i].example);
	return STATUS_OK;
}

static void show_command_help(const struct command *command)
{
	printf("Usage: pcap-an %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
	for (const struct option_row *row = option_rows; row < option_rows + COUNT_OF(option_rows);
	     row++)
		if (accepts(command, row->name))
			printf("  --%s %-*s %s\n", row->name, 16 - (int)strlen(row->name),
			       row->value, row->help);
	printf("%sExample:\n  pcap-an %s %s\n", *command->options ? "\n" : "", command->name,
	       command->example);
}

static int take_option(const struct command *command, const struct option_row *row,
		       struct arguments *arguments)
{
	void *field = (char *)arguments + row->offset;

	if (!accepts(command, row->name))
		return fail(-EINVAL, "%s has no option --%s; see pcap-an %s --help", command->name,
			    row->name, command->name);
	if (row->type != FLAG && !*optarg)
		return fail(-EINVAL, "--%s: %s is empty", row->name, row->value);
	if (row->type == LIST)
		*APPEND(*(struct word_list *)field) = optarg;
	else if (row->type == FLAG)
		*(bool *)field = true;
	else
		*(const char **)field = optarg;
	return 0;
}

static bool takes_operand(const struct command *command)
{
	struct span usage = span_of(command->usage);

	span_eat(&usage, "[");
	return !span_eat(&usage, "INPUT") && !span_eat(&usage, "TEXT") && !span_eat(&usage, "-");
}

static void take_word(const struct command *command, const char *word, struct arguments *arguments)
{
	if (takes_operand(command) && !arguments->operand)
		arguments->operand = word;
	else
		*APPEND(arguments->inputs) = word;
}

static int check_arguments(const struct command *command, const struct arguments *arguments,
			   bool has_required)
{
	bool takes_inputs = command->run != command_views;
	bool needs_inputs = takes_inputs && command->run != command_top;

	if (!has_required || (arguments->inputs.count ? !takes_inputs : needs_inputs))
		return fail(-EINVAL, "usage: pcap-an %s %s", command->name, command->usage);
	if (arguments->json && (arguments->csv || arguments->html))
		return fail(-EINVAL, "--json does not go with --%s",
			    arguments->csv ? "csv" : "html");
	return 0;
}

/* Returns 0 to go on, 1 after the help, or a negative errno after a message. */
static int parse(const struct command *command, int argc, char **argv, struct arguments *arguments)
{
	struct option longs[COUNT_OF(option_rows) + 2] = { { "help", no_argument, NULL, 'h' } };
	bool has_required = !command->required;
	int value, r = 0;

	for (size_t i = 0; i < COUNT_OF(option_rows); i++)
		longs[i + 1] = (struct option){ option_rows[i].name, option_rows[i].type != FLAG,
						NULL, OPTION_VALUE + (int)i };
	while (!r && (value = getopt_long(argc, argv, "-:ho:", longs, NULL)) >= 0) {
		const struct option_row *row = &option_rows[MAX(value - OPTION_VALUE, 0)];
		const char *typed = argv[optind - 1];

		if (value == 'h') {
			show_command_help(command);
			r = 1;
		} else if (value == ':') {
			r = fail(-EINVAL, "%s needs a value; see pcap-an %s --help", typed,
				 command->name);
		} else if (value == '?' && optopt && optopt < OPTION_VALUE) {
			r = fail(-EINVAL, "unknown option '-%c'; see pcap-an %s --help", optopt,
				 command->name);
		} else if (value == '?' && strchr(typed, '\n')) {
			/* A query that starts with a comment. */
			take_word(command, typed, arguments);
		} else if (value == '?') {
			r = fail(-EINVAL, "unknown option '%s'; see pcap-an %s --help", typed,
				 command->name);
		} else if (value == 1) {
			take_word(command, optarg, arguments);
		} else {
			r = take_option(command, row, arguments);
			has_required = has_required || !strcmp(row->name, command->required);
		}
	}
	for (; !r && optind < argc; optind++)
		take_word(command, argv[optind], arguments);
	return r ? r : check_arguments(command, arguments, has_required);
}

/* Ctrl-C may come before a pipe's turn, while `diff` is still replaying its baselines. */
static int run_command(const struct command *command, const struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->inputs.count; i++)
		if (input_is_stream(arguments->inputs.items[i]))
			pipe_outlive_interrupt();
	return command->run(arguments);
}

static int run(int argc, char **argv)
{
	const struct command *command = NULL;
	struct arguments arguments = { 0 };
	int status;

	if (argc < 2)
		return fail(STATUS_UNUSABLE,
			    "name a recording or a subcommand; see pcap-an --help");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return show_help();
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		return printf("pcap-an %s (format version %d)\n", VERSION, FORMAT_VERSION) < 0;
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			command = &commands[i];
	if (!command && !strpbrk(argv[1], "-./") && access(argv[1], F_OK) < 0)
		return fail(STATUS_UNUSABLE,
			    "'%s' is neither a subcommand nor a file; see pcap-an --help", argv[1]);

	if (command)
		status = parse(command, argc - 1, argv + 1, &arguments);
	else
		status = parse(command = &commands[0], argc, argv, &arguments);
	if (status)
		status = status < 0 ? STATUS_UNUSABLE : STATUS_OK;
	else
		status = run_command(command, &arguments);
	free(arguments.inputs.items);
	free(arguments.bases.items);
	free(arguments.metrics.items);
	free(arguments.views.items);
	return status;
}

int main(int argc, char **argv)
{
	struct rlimit files;
	int status;

	/* Each input in the text form needs a temporary file, which stays open. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	signal(SIGXFSZ, SIG_IGN);
	memory_configure();
	db_configure();
	status = run(argc, argv);
	progress_end();
	if (fflush(stdout) || ferror(stdout))
		return fail(STATUS_UNUSABLE, "cannot write to stdout: %s", strerror(errno));
	return status;
}
