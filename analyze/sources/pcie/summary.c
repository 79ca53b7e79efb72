#include "analyze/sources/pcie/summary.h"

#include "analyze/sources/pcie/device_bytes.h"
#include "analyze/sources/pcie/tables.h"

#include <math.h>
#include <stdlib.h>

/* One direction of one die. */
struct die_tallies {
	char *subject;
	struct tally traffic;  /* amount: bytes; weight: rate times time */
	struct tally measured; /* amount: coverage times time */
	bool is_ambiguous;     /* two families of PMU have a die of this number */
};

static const char sums_of_dies[] =
	"SELECT 'die' || die || '/' || direction, total(bytes), total(bytes_per_s * dt_ns), sum(dt_ns),"
	" total(coverage * dt_ns), count(*) > count(DISTINCT t_ns) FROM sums GROUP BY die, direction";

static void add_part(struct map *dies, struct import *import, const struct run_part *part)
{
	sqlite3_stmt *row = part_sums(import, part, pcie_die_minutes, sums_of_dies);

	while (db_next(import->db, row)) {
		struct die_tallies *die = map_get(dies, span_of(column_text(row, 0)));

		if (!die) {
			die = allocate(sizeof(*die));
			die->subject = copy_text(span_of(column_text(row, 0)));
			map_put(dies, span_of(die->subject), die);
		}
		tally_add(&die->traffic, part->phase, column_real(row, 1), column_real(row, 2),
			  column_int(row, 3));
		tally_add(&die->measured, part->phase, column_real(row, 4), 0, 0);
		die->is_ambiguous |= column_int(row, 5);
	}
}

/*
 * The subject names any len_mode but payload, so that `diff` never compares bytes that include
 * packet headers with bytes that do not.
 */
static const char name_subject[] =
	"SELECT ?2 || coalesce('/' || max(len_mode), '') FROM stored_pcie_targets"
	" WHERE recording = ?1 AND len_mode <> 'payload' AND (die, pmu) IN (SELECT die, pmu"
	"  FROM stored_pcie_targets WHERE recording = ?1 AND 'die' || die || '/' || direction = ?2)";

static void summarize_die(const struct die_tallies *die, struct import *import)
{
	sqlite3_stmt *name =
		db_query(import->db, name_subject, INT(import->recording), TEXT(die->subject));

	while (db_next(import->db, name)) {
		for (size_t row = 0; row < import->phase_count; row++) {
			struct tally_sum sum = tally_get(&die->traffic, row);
			bool known = sum.known_ns && !die->is_ambiguous;
			double coverage =
				known * tally_get(&die->measured, row).amount /
				(double)MAX(summary_span_ns(import, row), MAX(sum.known_ns, 1));

			summary_put(import, row, column_text(name, 0), "pcie_bytes",
				    known ? sum.amount : NAN, "bytes", coverage);
			summary_put(import, row, column_text(name, 0), "pcie_bytes_per_s",
				    known ? sum.weight / (double)sum.known_ns : NAN, "bytes/s",
				    coverage);
		}
	}
}

void pcie_summarize(struct import *import)
{
	struct map dies = { 0 };
	struct die_tallies *die;

	for (size_t i = 0; i < import->part_count; i++)
		add_part(&dies, import, &import->parts[i]);
	for (size_t cursor = 0; (die = map_next(&dies, &cursor));) {
		summarize_die(die, import);
		tally_free(&die->traffic);
		tally_free(&die->measured);
		free(die->subject);
	}
	map_free(&dies, free);
	device_bytes_summarize(import, SOURCE_PCIE);
}
