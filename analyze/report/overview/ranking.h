/*
 * A ranking lists the busiest *subjects* of one kind, such as GPUs, on all hosts. A subject may
 * have several *parts*, such as its engines. Each part is added up over the host's runs, and the
 * busiest one stands for the subject.
 */
#pragma once

#include "analyze/report/report.h"

enum ranking_figure {
	RANK_BUSY = 1,	  /* the sum of busy_ns */
	RANK_SHARE,	  /* that sum over the sum of known_ns */
	RANK_BYTES_PER_S, /* the sum of bytes over that of known_ns */
	RANK_KNOWN,	  /* the sum of known_ns */
};

#define RANKING_FIGURES 3

struct ranking_table {
	const char *key, *title, *note; /* as in struct section */
	struct column subject, part, label;
	/* The first figure decides the order, and the second where that is equal or unknown. */
	struct {
		enum ranking_figure figure;
		struct column column;
	} figures[RANKING_FIGURES];
};

/* Several modules may add to one table. */
struct ranking {
	int order; /* see module_rows(); the rows of one table must be neighbours */
	const struct ranking_table *table;
	/*
	 * Selects subject, part, label, known_ns, busy_ns and bytes for the run ?1, with one row
	 * for each part. A NULL makes that sum unknown for the whole host.
	 */
	const char *sql;
};
