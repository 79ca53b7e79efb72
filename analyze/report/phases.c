/* A section for each name that was marked, with its headline figures beside the whole run's. */
#include "analyze/report/gather.h"
#include "analyze/report/humanize.h"

static const struct column columns[] = {
	{ "subject", " " },	      { NULL, " " }, { "metric" },   { "value", "This phase" },
	{ "run_value", "Whole run" }, { "unit" },    { "coverage" }, { 0 },
};

static const struct figure {
	const char *metric, *subjects, *title;
	size_t brief; /* how many of the largest a terminal shows */
} figures[] = {
	{ "device_utilization", "*", "busy, all clients", 1 },
	{ "gpu_utilization", "*", "busy", 2 },
	{ "gpu_peak_memory_bytes", "*", "peak memory", 0 },
	{ "mali_mean", "*gpu_utilization", "mean", 1 },
	{ "mali_mean", "*external_*_bytes_per_s", "mean", 1 },
	{ "mali_mean", "*cycles_per_pixel", "mean", 0 },
	{ "pcie_bytes_per_s", "*", "mean", 2 },
	{ "pmu_per_s", "*", "per second", 2 },
};

static void add_figures(struct gathering *g, struct phase_section *phase,
			const struct figure *figure)
{
	sqlite3_stmt *row =
		db_query(g->db,
			 "SELECT subject, p.value, r.value, p.unit, p.coverage FROM summary p"
			 " LEFT JOIN (SELECT * FROM summary WHERE phase = '') r"
			 " USING (recording, subject, metric)"
			 " WHERE recording = ? AND p.phase = ? AND metric = ? AND subject GLOB ?"
			 " AND p.value IS NOT 0 ORDER BY p.value DESC, subject",
			 INT(g->report->window.recording), TEXT(phase->name), TEXT(figure->metric),
			 TEXT(figure->subjects));

	for (size_t i = 0; db_next(g->db, row); i++) {
		enum quantity quantity = humanize_quantity(column_text(row, 3));

		section_add(&phase->figures,
			    (struct row){ { CELL_TEXT(gather_text(g, row, 0)),
					    CELL_TEXT(figure->title), CELL_TEXT(figure->metric),
					    CELL_NUMBER(quantity, column_real(row, 1)),
					    CELL_NUMBER(quantity, column_real(row, 2)),
					    CELL_TEXT(gather_text(g, row, 3)),
					    CELL_NUMBER(AS_SHARE, column_real(row, 4)) },
					  .minor = i >= figure->brief });
	}
}

void gather_phases(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row =
		db_query(g->db, "SELECT t_ns, phase FROM phases WHERE" IN_WINDOW "ORDER BY t_ns",
			 WINDOW_OF(report));

	while (db_next(g->db, row))
		*OLD_APPEND(report->marks, report->mark_count, report->mark_capacity) =
			(struct mark){ column_int(row, 0), gather_text(g, row, 1) };

	row = db_query(g->db,
		       "SELECT phase, min(t_ns), sum(dt_ns), count(*),"
		       " iif(count(work) = count(*), total(work), NULL),"
		       " min(t_ns) < ?2 OR max(t_ns + dt_ns) > ?3"
		       " FROM phases WHERE recording = ?1 AND phase <> '' GROUP BY phase"
		       " HAVING max(t_ns < ?3 AND t_ns + dt_ns > ?2) ORDER BY 2",
		       WINDOW_OF(report));
	while (db_next(g->db, row)) {
		struct phase_section *phase =
			OLD_APPEND(report->phases, report->phase_count, report->phase_capacity);

		*phase = (struct phase_section){
			gather_text(g, row, 0), column_int(row, 1),
			column_int(row, 2),	column_int(row, 3),
			column_int(row, 4),	{ "figures", .columns = columns }
		};
		if (column_int(row, 5) && !report->window.whole)
			phase->figures.note =
				"These figures are for all of the phase, also outside "
				"the time that this report covers.";
		for (size_t i = 0; i < COUNT_OF(figures); i++)
			add_figures(g, phase, &figures[i]);
	}
}
