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

/* A real machine has a few dozen of each. The work grows with buses times stacks. */
#define MAX_BUSES_AND_STACKS 512

struct bus_or_stack {
	int64_t die; /* UNKNOWN for a bus without a NUMA node */
	char name[PMU_NAME_SIZE];
	bool counted; /* for a bus: one of its devices counted its bytes */
	struct match_evidence evidence;
};

struct pcie_mapper {
	struct db db;
	int64_t recording;
	int64_t longest_gpu_ns; /* of the intervals in which GPUs counted bytes; UNKNOWN if none did
				 */
	struct bus_or_stack list[MAX_BUSES_AND_STACKS]; /* the buses, then the stacks */
	size_t buses, stacks;
};

/* The buses and stacks to match are those that neither the kernel nor a map ties for certain. */
static const char buses_sql[] =
	"SELECT DISTINCT die, root_bus FROM pcie_devices WHERE recording = ?1 AND root_bus NOT IN ("
	" SELECT root_bus FROM pcie_links_by_minute WHERE recording = ?1 AND mapping <> 'assumed')"
	" ORDER BY length(root_bus), root_bus";

/* If the dies' numbers were only assumed, a stack is not ruled out by being on another die. */
static const char assumed_sql[] =
	"SELECT count(*) FROM pcie_links_by_minute WHERE recording = ? AND mapping = 'assumed'";

static const char stacks_sql[] =
	"SELECT DISTINCT die, pmu FROM pcie_links_by_minute WHERE recording = ? AND"
	" (pmu GLOB 'uncore_iio*' OR pmu GLOB '*/io*') AND (mapping IS NULL OR mapping = 'assumed')"
	" ORDER BY die, length(pmu), pmu";

/* The spans are those of the kernel's counts. If there are none, they are those of the GPUs'. */
static const char spans_sql[] =
	"SELECT t_ns, dt_ns, root_bus, to_device_bytes, to_host_bytes FROM pcie_kernel_bytes"
	" WHERE recording = ?1 UNION ALL SELECT DISTINCT t_ns, dt_ns, NULL, NULL, NULL"
	" FROM pcie_device_bytes WHERE recording = ?1"
	" AND NOT EXISTS (SELECT * FROM pcie_kernel_bytes WHERE recording = ?1) ORDER BY 1";

/*
 * Each GPU's bytes from ?2 to ?3, or NULL unless they are known for all that time. A GPU has its
 * own intervals, of at most ?4. One that reaches beyond the span counts in proportion.
 */
static const char gpus_sql[] =
	"SELECT (SELECT root_bus FROM pcie_devices d WHERE recording = ?1 AND d.address = b.address),"
	" flow = 'to_host', iif(total(iif(bytes IS NULL, 0, inside_ns)) = ?3 - ?2,"
	"  total(1.0 * bytes * inside_ns / dt_ns), NULL)"
	" FROM (SELECT *, min(t_ns + dt_ns, ?3) - max(t_ns, ?2) AS inside_ns FROM pcie_device_bytes"
	"  WHERE recording = ?1 AND t_ns > ?2 - ?4 AND t_ns < ?3 AND basis = 'nvml') b"
	" WHERE inside_ns > 0 GROUP BY address, flow";

/* The devices of a bus that count nothing. An InfiniBand card's interface shows only its IP. */
static const char unseen_sql[] =
	"SELECT label FROM pcie_devices WHERE recording = ?1 AND root_bus = ?2 AND address NOT IN ("
	" SELECT address FROM pcie_device_bytes_by_minute b JOIN pcie_devices USING (recording, address)"
	" WHERE recording = ?1 AND bytes IS NOT NULL AND (class >> 8 IS NOT 0x0207 OR basis = 'rdma'))"
	" GROUP BY label ORDER BY min(address) LIMIT 12";

static size_t load_list(struct pcie_mapper *mapper, size_t first, const char *sql)
{
	sqlite3_stmt *rows = db_query(&mapper->db, sql, INT(mapper->recording));
	size_t count = first;

	for (; db_next(&mapper->db, rows); count++) {
		if (count >= MAX_BUSES_AND_STACKS)
			continue;
		mapper->list[count].die = column_int(rows, 0);
		span_copy(span_of(column_text(rows, 1)), mapper->list[count].name, PMU_NAME_SIZE);
	}
	return count - first;
}

/* Rows come in the same order in every interval, so the search starts at the last find. */
static struct match_flows *find_stack(const struct pcie_mapper *mapper, struct match_flows *span,
				      size_t *last, int64_t die, const char *pmu)
{
	for (size_t i = 0; i < mapper->stacks; i++) {
		size_t stack = (*last + i) % mapper->stacks;
		const struct bus_or_stack *candidate = &mapper->list[mapper->buses + stack];

		if (candidate->die == die && !strcmp(candidate->name, pmu)) {
			*last = stack;
			return &span[mapper->buses + stack];
		}
	}
	return NULL;
}

/* Adds up each stack's bytes in a span. Returns false unless intervals cover all of the span. */
static bool load_stacks(struct pcie_mapper *mapper, struct match_flows *span, int64_t t_ns,
			int64_t dt_ns)
{
	sqlite3_stmt *rows =
		db_query(&mapper->db,
			 "SELECT t_ns, dt_ns, die, pmu, flow = 'to_host', bytes FROM pcie_links"
			 " WHERE recording = ? AND t_ns >= ? AND t_ns < ? ORDER BY t_ns",
			 INT(mapper->recording), INT(t_ns), INT(t_ns + dt_ns));
	int64_t reached_ns = t_ns;
	size_t last = 0;

	while (db_next(&mapper->db, rows)) {
		struct match_flows *stack =
			find_stack(mapper, span, &last, column_int(rows, 2), column_text(rows, 3));

		if (column_int(rows, 0) == reached_ns)
			reached_ns += column_int(rows, 1);
		if (stack)
			stack->bytes[column_int(rows, 4) == 1] += column_real(rows, 5);
	}
	return reached_ns == t_ns + dt_ns;
}

static void add_to_bus(struct pcie_mapper *mapper, struct match_flows *span, bool *seen,
		       const char *name, struct match_flows flows)
{
	for (size_t bus = 0; bus < mapper->buses; bus++) {
		if (strcmp(mapper->list[bus].name, name))
			continue;
		for (size_t flow = 0; flow < MATCH_FLOWS; flow++)
			span[bus].bytes[flow] += flows.bytes[flow];
		seen[bus] = mapper->list[bus].counted = true;
	}
}

static void add_gpus(struct pcie_mapper *mapper, struct match_flows *span, bool *seen, int64_t t_ns,
		     int64_t dt_ns)
{
	sqlite3_stmt *rows = db_query(&mapper->db, gpus_sql, INT(mapper->recording), INT(t_ns),
				      INT(t_ns + dt_ns), INT(mapper->longest_gpu_ns));

	while (db_next(&mapper->db, rows)) {
		struct match_flows flows = { 0 };

		flows.bytes[column_int(rows, 1) == 1] = column_real(rows, 2);
		add_to_bus(mapper, span, seen, column_text(rows, 0), flows);
	}
}

static void load_spans(struct pcie_mapper *mapper, struct stack_match *match)
{
	sqlite3_stmt *rows = db_query(&mapper->db, spans_sql, INT(mapper->recording));
	bool more = db_next(&mapper->db, rows);

	while (more) {
		int64_t t_ns = column_int(rows, 0), dt_ns = column_int(rows, 1);
		struct match_flows span[MAX_BUSES_AND_STACKS] = { 0 };
		bool seen[MAX_BUSES_AND_STACKS] = { 0 };

		for (; more && column_int(rows, 0) == t_ns; more = db_next(&mapper->db, rows))
			add_to_bus(mapper, span, seen, column_text(rows, 2),
				   (struct match_flows){
					   { column_real(rows, 3), column_real(rows, 4) } });
		if (mapper->longest_gpu_ns != UNKNOWN)
			add_gpus(mapper, span, seen, t_ns, dt_ns);
		for (size_t bus = 0; bus < mapper->buses; bus++)
			if (!seen[bus])
				span[bus].bytes[0] = NAN;
		if (load_stacks(mapper, span, t_ns, dt_ns))
			match_add(match, span, (double)dt_ns / NS_PER_S);
	}
}

static bool is_match(const struct bus_or_stack *bus)
{
	return bus->evidence.verdict == VERDICT_CORRELATED ||
	       bus->evidence.verdict == VERDICT_STEADY;
}

static void match_buses(struct pcie_mapper *mapper, const struct stack_match *match)
{
	bool assumed = db_int(&mapper->db, assumed_sql, INT(mapper->recording)) > 0;

	for (size_t i = 0; i < mapper->buses; i++) {
		struct bus_or_stack *bus = &mapper->list[i];
		bool possible[MAX_BUSES_AND_STACKS];

		for (size_t stack = 0; stack < mapper->stacks; stack++)
			possible[stack] = assumed || bus->die == UNKNOWN ||
					  bus->die == mapper->list[mapper->buses + stack].die;
		bus->evidence = match_find_stack(match, i, possible);
	}
}

/* Another bus that the same stack seems to serve, or NULL. */
static const struct bus_or_stack *contender(const struct pcie_mapper *mapper,
					    const struct bus_or_stack *bus)
{
	for (const struct bus_or_stack *other = mapper->list; other < mapper->list + mapper->buses;
	     other++)
		if (other != bus && is_match(other) && other->evidence.stack == bus->evidence.stack)
			return other;
	return NULL;
}

/* Escapes text from a recording, so that a line break in it cannot end a comment of the map. */
static void print_safely(const char *text)
{
	struct buffer safe = { 0 };

	escape_terminal(&safe, span_of(text));
	fputs(buffer_text(&safe), stdout);
	buffer_free(&safe);
}

static void print_heading(struct pcie_mapper *mapper, const struct bus_or_stack *bus)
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

static void print_stack(const struct pcie_mapper *mapper, size_t stack)
{
	printf("die%" PRId64 " ", mapper->list[mapper->buses + stack].die);
	print_safely(mapper->list[mapper->buses + stack].name);
}

static void print_match(const struct pcie_mapper *mapper, const struct bus_or_stack *bus)
{
	const struct match_evidence *evidence = &bus->evidence;

	printf("# Its devices counted %s and the stack %s; ", units_size(evidence->bus_bytes).text,
	       units_size(evidence->stack_bytes).text);
	if (evidence->verdict == VERDICT_CORRELATED)
		printf("correlation %.2f over %zu spans, next best %.2f\n", evidence->correlation,
		       evidence->bins, evidence->next_correlation);
	else
		printf("steady, and no other stack moved as much\n");
	print_stack(mapper, evidence->stack);
	putchar(' ');
	print_safely(bus->name);
}

/* A bus is called idle only if every device on it counted its bytes. */
static void print_quiet_bus(struct pcie_mapper *mapper, const struct bus_or_stack *bus)
{
	sqlite3_stmt *rows =
		db_query(&mapper->db, unseen_sql, INT(mapper->recording), TEXT(bus->name));
	size_t unseen = 0;

	while (db_next(&mapper->db, rows)) {
		fputs(unseen++ ? ", " : "nothing counted the bytes of ", stdout);
		print_safely(column_text(rows, 0));
	}
	if (unseen)
		printf("; %sload it alone and add its line by hand",
		       bus->counted ? "load another device here, or " : "");
	else if (bus->evidence.verdict == VERDICT_IDLE)
		fputs("idle; put load on it while recording", stdout);
	else
		fputs("its counts and the stacks' were never known together; see `problems`",
		      stdout);
}

static void print_omission(struct pcie_mapper *mapper, const struct bus_or_stack *bus,
			   const struct bus_or_stack *other)
{
	fputs("# Left out: ", stdout);
	if (other) {
		print_stack(mapper, bus->evidence.stack);
		fputs(" fits both this and ", stdout);
		print_safely(other->name);
		fputs("; load them in turn", stdout);
	} else if (bus->evidence.verdict == VERDICT_UNKNOWN ||
		   bus->evidence.verdict == VERDICT_IDLE) {
		print_quiet_bus(mapper, bus);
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

/* Repeats the lines of --pcie-map, so that the output can replace that file. */
static void print_given(struct pcie_mapper *mapper)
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

static void print_map(struct pcie_mapper *mapper)
{
	size_t proposed = 0;

	puts("# A map for --pcie-map, proposed from traffic. Each line: DIE PMU ROOT_BUS");
	print_given(mapper);
	for (const struct bus_or_stack *bus = mapper->list; bus < mapper->list + mapper->buses;
	     bus++) {
		const struct bus_or_stack *other = is_match(bus) ? contender(mapper, bus) : NULL;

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

static int propose(struct pcie_mapper *mapper)
{
	struct stack_match match;

	if (!db_int(&mapper->db, "SELECT count(*) FROM pcie_links_by_minute WHERE recording = ?",
		    INT(mapper->recording)))
		return fail(
			-ENODATA,
			"this recording has no PCIe traffic from a PMU; record with pcap-rec -s pcie as "
			"root, and see pcap-rec --list if that gives none");
	mapper->buses = load_list(mapper, 0, buses_sql);
	mapper->stacks = load_list(mapper, mapper->buses, stacks_sql);
	if (mapper->buses + mapper->stacks > MAX_BUSES_AND_STACKS)
		return fail(-E2BIG, "more than %d stacks and root buses", MAX_BUSES_AND_STACKS);
	if (!mapper->buses || !mapper->stacks) {
		puts("# Nothing to propose: no PMU and root bus are left to tie together.");
		print_given(mapper);
		return 0;
	}
	mapper->longest_gpu_ns = db_int(
		&mapper->db,
		"SELECT max(dt_ns) FROM pcie_device_bytes WHERE recording = ? AND basis = 'nvml'",
		INT(mapper->recording));
	match_init(&match, mapper->buses, mapper->stacks);
	load_spans(mapper, &match);
	match_buses(mapper, &match);
	if (!mapper->db.failed)
		print_map(mapper);
	match_free(&match);
	return 0;
}

int command_map(const struct arguments *arguments)
{
	struct pcie_mapper *mapper = allocate(sizeof(*mapper));
	int status = database_load(&mapper->db, &arguments->inputs, arguments);

	if (status != STATUS_UNUSABLE &&
	    (window_recording(&mapper->db, arguments, &mapper->recording) < 0 ||
	     propose(mapper) < 0 || mapper->db.failed))
		status = STATUS_UNUSABLE;
	db_close(&mapper->db);
	free(mapper);
	return status;
}
