/*
 * How a stored table relates to time. From these descriptions, generic code cuts a run down to a
 * span, and replaces one span of a run with a new replay of it. "Windows" in docs/architecture.md
 * has the whole picture.
 *
 * Most tables need only a name and a kind. A list of columns is separated by spaces. In any SQL
 * here, ?1 is the run's number.
 */
#pragma once

#include <stdbool.h>

/* The kinds whose rows have a time come first. */
enum table_kind {
	/* Intervals or events. A row belongs to the span in which it starts, and is never split. */
	TABLE_INTERVALS,
	/* A row lasts for its time. It is clipped at a span's ends, and joined again in a merge. */
	TABLE_LEVELS,
	/* A row holds from its start until the next row with the same @key. */
	TABLE_CHANGES,
	/* A row sums up intervals that start in one minute of the run, as it does itself. */
	TABLE_MINUTES,
	/* Things that other rows refer to by a number, the column @id. */
	TABLE_SUBJECTS,
	/* Rows without a time, about a subject or about the run. They need a unique key. */
	TABLE_DETAILS,
	/* Rows without a time, whose column `id` lies in a range that a row of @parent names. */
	TABLE_PARTS,
	/* Computed from the other tables. A run's rows are deleted whenever those change. */
	TABLE_TOTALS,
	/* Constants, or a table that analyze/replay/ keeps by itself. */
	TABLE_UNTOUCHED,
};

struct table {
	const char *name;
	enum table_kind kind;

	/* The columns of a row's time, if they are not t_ns and dt_ns. @end is not a length. */
	const char *start, *end;
	/* A condition that all the run's rows meet, and that lets SQLite seek to a time. */
	const char *seek;
	/*
	 * The columns that make two rows one and the same level or subject. For levels, the default
	 * is all but those of time. A subject without a key or a @match is always a new one.
	 */
	const char *key;
	/*
	 * Columns that hold a subject's id, each as COLUMN:TABLE. A column needs no mention if it
	 * has the name of the @id of one of its own module's subjects, unless that name is `id`.
	 */
	const char *refers;

	/*
	 * Intervals. One may have thousands of rows, so a window of a database never copies them.
	 * Its readers must find an interval in stored_samples first, or they would scan the whole
	 * run.
	 */
	bool is_wide;

	/*
	 * Levels. When two rows are joined, a column outside the key gets the later row's value.
	 * Those in @from_earlier get the earlier row's, unless the later has a higher @rank.
	 */
	const char *from_earlier, *rank;
	const char *advancing; /* columns that go on with the start, as a clock does */

	/*
	 * Minutes. When a span ends within a minute, that minute's rows are deleted. @sums then
	 * selects new ones, with named columns, from the intervals that start from ?2 to before ?3.
	 * If @recut is given instead, nothing is deleted, and its statements mend that minute.
	 */
	const char *sums, *recut;

	/* Subjects. */
	const char *id;
	const char *shares_ids; /* another table whose ids must differ from these */
	/* In place of @key: selects pairs of a newly replayed id and the stored one that it is. */
	const char *match; /* the new rows of any table are in new_TABLE */
	bool transient;	   /* it is deleted when no level or minute refers to it any more */

	/* Parts. @first is a column of @parent, and @last an expression on its row, named `p`. */
	const char *parent, *first, *last;

	/*
	 * Statements to run after any cut or merge, and after a merge only. A table that has totals
	 * in some columns clears those here, since no totals() runs for a source without samples.
	 */
	const char *after_trim, *after_merge;
};
