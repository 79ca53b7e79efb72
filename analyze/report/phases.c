#include "analyze/report/phases.h"

#include "analyze/report/humanize.h"

#include <stdlib.h>

static const struct column columns[] = {
	{ "subject", " " },	      { NULL, " " }, { "metric" },   { "value", "This phase" },
	{ "run_value", "Whole run" }, { "unit" },    { "coverage" }, { 0 },
};

static void add_figures(struct gathering *g, struct phase_section *phase,
			const struct phase_figure *figure)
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

static void gather_marks(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row =
		db_query(g->db, "SELECT t_ns, phase FROM phases WHERE" IN_WINDOW "ORDER BY t_ns",
			 WINDOW_OF(report));

	while (db_next(g->db, row))
		*APPEND(report->marks) =
			(struct report_mark){ column_int(row, 0), gather_text(g, row, 1) };
}

static void gather_tables(struct gathering *g)
{
	struct module_rows figures = MODULE_ROWS(phase_figures);
	struct report *report = g->report;
	sqlite3_stmt *row =
		db_query(g->db,
			 "SELECT phase, min(t_ns), sum(dt_ns), count(*),"
			 " iif(count(work) = count(*), total(work), NULL)"
			 " FROM phases WHERE recording = ?1 AND phase <> '' GROUP BY phase"
			 " HAVING max(t_ns < ?3 AND t_ns + dt_ns > ?2) ORDER BY 2",
			 WINDOW_OF(report));

	while (db_next(g->db, row)) {
		struct phase_section *phase = APPEND(report->phases);

		*phase = (struct phase_section){
			gather_text(g, row, 0), column_int(row, 1),
			column_int(row, 2),	column_int(row, 3),
			column_int(row, 4),	{ "figures", .columns = columns }
		};
		for (size_t i = 0; i < figures.count; i++)
			add_figures(g, phase, figures.items[i].row);
	}
	free(figures.items);
}

void gather_phases(struct gathering *g)
{
	if (g->purpose != GATHER_FINDINGS)
		gather_marks(g);
	if (g->purpose == GATHER_ALL)
		gather_tables(g);
}
