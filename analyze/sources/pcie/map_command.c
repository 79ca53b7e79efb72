/* pcap-an map: proposes which stack serves which root bus, as a file for --pcie-map. */
#include "analyze/base/message.h"
#include "analyze/input/database.h"
#include "analyze/input/window.h"
#include "analyze/sources/pcie/match.h"
#include "format/base/escape.h"
#include "format/base/units.h"
#include "format/pcie/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A machine has a few dozen of each; the work grows with their product. */
#define MAX_PLACES 512

/* A root bus or a stack. */
struct place {
	int64_t die; /* UNKNOWN for a bus without a NUMA node */
	char name[PMU_NAME_SIZE];
	bool counted; /* a bus that has a disk or an interface */
	struct evidence evidence;
};

struct mapper {
	struct db db;
	int64_t recording;
	struct place places[MAX_PLACES]; /* the buses, then the stacks */
	size_t buses, stacks;
};

static const char buses_sql[] =
	"SELECT DISTINCT die, root_bus FROM pcie_devices WHERE recording = ?1 AND root_bus NOT IN ("
	" SELECT root_bus FROM pcie_links_by_minute WHERE recording = ?1 AND mapping <> 'assumed')"
	" ORDER BY length(root_bus), root_bus";

/* An assumed die is no evidence against a stack. */
static const char assumed_sql[] =
	"SELECT count(*) FROM pcie_links_by_minute WHERE recording = ? AND mapping = 'assumed'";

static const char stacks_sql[] =
	"SELECT DISTINCT die, pmu FROM pcie_links_by_minute WHERE recording = ? AND"
	" pmu GLOB 'uncore_iio*' AND (mapping IS NULL OR mapping = 'assumed')"
	" ORDER BY die, length(pmu), pmu";

static size_t load_places(struct mapper *mapper, size_t first, const char *sql)
{
	sqlite3_stmt *rows = db_query(&mapper->db, sql, INT(mapper->recording));
	size_t count = first;

	for (; db_next(&mapper->db, rows); count++) {
		if (count >= MAX_PLACES)
			continue;
		mapper->places[count].die = column_int(rows, 0);
		span_copy(span_of(column_text(rows, 1)), mapper->places[count].name, PMU_NAME_SIZE);
	}
	return count - first;
}

/* Rows come in the same order in every interval, so the search starts at the last find. */
static struct flows *find_stack(const struct mapper *mapper, struct flows *span, size_t *last,
				int64_t die, const char *pmu)
{
	for (size_t i = 0; i < mapper->stacks; i++) {
		size_t stack = (*last + i) % mapper->stacks;
		const struct place *place = &mapper->places[mapper->buses + stack];

		if (place->die == die && !strcmp(place->name, pmu)) {
			*last = stack;
			return &span[mapper->buses + stack];
		}
	}
	return NULL;
}

/* Returns false unless the stacks' intervals fill the span. */
static bool load_stacks(struct mapper *mapper, struct flows *span, int64_t t_ns, int64_t dt_ns)
{
	sqlite3_stmt *rows =
		db_query(&mapper->db,
			 "SELECT t_ns, dt_ns, die, pmu, flow = 'to_host', bytes FROM pcie_links"
			 " WHERE recording = ? AND t_ns >= ? AND t_ns < ? ORDER BY t_ns",
			 INT(mapper->recording), INT(t_ns), INT(t_ns + dt_ns));
	int64_t reached_ns = t_ns;
	size_t last = 0;

	while (db_next(&mapper->db, rows)) {
		struct flows *stack =
			find_stack(mapper, span, &last, column_int(rows, 2), column_text(rows, 3));

		if (column_int(rows, 0) == reached_ns)
			reached_ns += column_int(rows, 1);
		if (stack)
			stack->bytes[column_int(rows, 4) == 1] += column_real(rows, 5);
	}
	return reached_ns == t_ns + dt_ns;
}

static void add_bus(struct mapper *mapper, struct flows *span, sqlite3_stmt *row)
{
	for (size_t bus = 0; bus < mapper->buses; bus++)
		if (!strcmp(mapper->places[bus].name, column_text(row, 2))) {
			span[bus] = (struct flows){ { column_real(row, 3), column_real(row, 4) } };
			mapper->places[bus].counted = true;
		}
}

static void load_spans(struct mapper *mapper, struct match *match)
{
	sqlite3_stmt *rows = db_query(&mapper->db,
				      "SELECT t_ns, dt_ns, root_bus, to_device_bytes, to_host_bytes"
				      " FROM pcie_kernel_bytes WHERE recording = ? ORDER BY t_ns",
				      INT(mapper->recording));
	bool more = db_next(&mapper->db, rows);

	while (more) {
		int64_t t_ns = column_int(rows, 0), dt_ns = column_int(rows, 1);
		struct flows span[MAX_PLACES] = { 0 };

		for (size_t bus = 0; bus < mapper->buses; bus++)
			span[bus].bytes[0] = NAN;
		for (; more && column_int(rows, 0) == t_ns; more = db_next(&mapper->db, rows))
			add_bus(mapper, span, rows);
		if (load_stacks(mapper, span, t_ns, dt_ns))
			match_add(match, span, (double)dt_ns / NS_PER_S);
	}
}

static bool is_match(const struct place *bus)
{
	return bus->evidence.verdict == VERDICT_SHAPE || bus->evidence.verdict == VERDICT_LEVEL;
}

static void judge(struct mapper *mapper, const struct match *match)
{
	bool assumed = db_int(&mapper->db, assumed_sql, INT(mapper->recording)) > 0;

	for (size_t i = 0; i < mapper->buses; i++) {
		struct place *bus = &mapper->places[i];
		bool possible[MAX_PLACES];

		for (size_t stack = 0; stack < mapper->stacks; stack++)
			possible[stack] = assumed || bus->die == UNKNOWN ||
					  bus->die == mapper->places[mapper->buses + stack].die;
		bus->evidence = match_judge(match, i, possible);
	}
}

/* Another bus that the same stack seems to serve, or NULL. */
static const struct place *contender(const struct mapper *mapper, const struct place *bus)
{
	for (const struct place *other = mapper->places; other < mapper->places + mapper->buses;
	     other++)
		if (other != bus && is_match(other) && other->evidence.stack == bus->evidence.stack)
			return other;
	return NULL;
}

/* Text from a recording must not end the comment's line. */
static void print_safely(const char *text)
{
	struct buffer safe = { 0 };

	escape_terminal(&safe, span_of(text));
	fputs(buffer_text(&safe), stdout);
	buffer_free(&safe);
}

static void print_heading(struct mapper *mapper, const struct place *bus)
{
	sqlite3_stmt *rows =
		db_query(&mapper->db,
			 "SELECT label FROM pcie_devices WHERE recording = ? AND root_bus = ?"
			 " GROUP BY label ORDER BY min(address) LIMIT 12",
			 INT(mapper->recording), TEXT(bus->name));

	fputs("\n# ", stdout);
	print_safely(bus->name);
	for (const char *separator = ": "; db_next(&mapper->db, rows); separator = ", ") {
		fputs(separator, stdout);
		print_safely(column_text(rows, 0));
	}
	putchar('\n');
}

static void print_stack(const struct mapper *mapper, size_t stack)
{
	printf("die%" PRId64 " ", mapper->places[mapper->buses + stack].die);
	print_safely(mapper->places[mapper->buses + stack].name);
}

static void print_match(const struct mapper *mapper, const struct place *bus)
{
	const struct evidence *evidence = &bus->evidence;

	printf("# The kernel counted %s and the stack %s; ", units_size(evidence->bus_bytes).text,
	       units_size(evidence->stack_bytes).text);
	if (evidence->verdict == VERDICT_SHAPE)
		printf("correlation %.2f over %zu spans, next best %.2f\n", evidence->correlation,
		       evidence->windows, evidence->next_correlation);
	else
		printf("steady, and no other stack moved as much\n");
	print_stack(mapper, evidence->stack);
	putchar(' ');
	print_safely(bus->name);
}

static void print_omission(const struct mapper *mapper, const struct place *bus,
			   const struct place *other)
{
	fputs("# Left out: ", stdout);
	if (other) {
		print_stack(mapper, bus->evidence.stack);
		fputs(" fits both this and ", stdout);
		print_safely(other->name);
		fputs("; load them in turn", stdout);
	} else if (!bus->counted) {
		fputs("the kernel counted no NVMe disk or network interface here", stdout);
	} else if (bus->evidence.verdict == VERDICT_IDLE) {
		fputs("idle; put load on it while recording", stdout);
	} else if (bus->evidence.verdict == VERDICT_NONE) {
		fputs("no stack's traffic follows it; load it alone, in bursts, for longer",
		      stdout);
	} else {
		print_stack(mapper, bus->evidence.stack);
		fputs(" and ", stdout);
		print_stack(mapper, bus->evidence.rival);
		fputs(" both fit; load it alone, in bursts", stdout);
	}
}

/* So that the result can take the place of the map that it adds to. */
static void print_given(struct mapper *mapper)
{
	sqlite3_stmt *rows = db_query(&mapper->db,
				      "SELECT DISTINCT die, pmu, root_bus FROM pcie_links_by_minute"
				      " WHERE recording = ? AND mapping = 'map' ORDER BY 3",
				      INT(mapper->recording));

	for (const char *heading = "\n# From the map that was applied\n";
	     db_next(&mapper->db, rows); heading = "") {
		printf("%sdie%" PRId64 " ", heading, column_int(rows, 0));
		print_safely(column_text(rows, 1));
		putchar(' ');
		print_safely(column_text(rows, 2));
		putchar('\n');
	}
}

static void print_map(struct mapper *mapper)
{
	size_t proposed = 0;

	puts("# A map for --pcie-map, proposed from traffic. Each line: DIE PMU ROOT_BUS");
	print_given(mapper);
	for (const struct place *bus = mapper->places; bus < mapper->places + mapper->buses;
	     bus++) {
		const struct place *other = is_match(bus) ? contender(mapper, bus) : NULL;

		print_heading(mapper, bus);
		if (is_match(bus) && !other) {
			print_match(mapper, bus);
			proposed++;
		} else {
			print_omission(mapper, bus, other);
		}
		putchar('\n');
	}
	message("found the stack of %zu of %zu root buses", proposed, mapper->buses);
}

static int propose(struct mapper *mapper)
{
	struct match match;
	int r;

	if (!db_int(&mapper->db, "SELECT count(*) FROM pcie_links_by_minute WHERE recording = ?",
		    INT(mapper->recording)))
		return fail(-ENODATA,
			    "this recording has no PCIe traffic; record with pcap-rec -s pcie");
	mapper->buses = load_places(mapper, 0, buses_sql);
	mapper->stacks = load_places(mapper, mapper->buses, stacks_sql);
	if (mapper->buses + mapper->stacks > MAX_PLACES)
		return fail(-E2BIG, "more than %d stacks and root buses", MAX_PLACES);
	if (!mapper->buses || !mapper->stacks) {
		puts("# Nothing to propose: no PMU and root bus are left to tie together.");
		print_given(mapper);
		return 0;
	}
	r = match_init(&match, mapper->buses, mapper->stacks);
	if (!r) {
		load_spans(mapper, &match);
		judge(mapper, &match);
	}
	if (!r && !mapper->db.failed)
		print_map(mapper);
	match_free(&match);
	return r < 0 ? fail(r, "out of memory") : 0;
}

int command_map(const struct arguments *arguments)
{
	struct mapper *mapper = calloc(1, sizeof(*mapper));
	int status;

	if (!mapper)
		return fail(STATUS_UNUSABLE, "out of memory");
	status = database_load(&mapper->db, &arguments->inputs, arguments);
	if (status != STATUS_UNUSABLE &&
	    (window_recording(&mapper->db, arguments, &mapper->recording) < 0 ||
	     propose(mapper) < 0 || mapper->db.failed))
		status = STATUS_UNUSABLE;
	db_close(&mapper->db);
	free(mapper);
	return status;
}
