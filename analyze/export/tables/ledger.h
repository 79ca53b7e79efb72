/*
 * A span's *ledger* is its rows in the table `spans`: one for each view that has been exported. It
 * tells a later export how good the rows are that it is about to replace, even if there are none.
 */
#pragma once

#include "analyze/export/tables/rows.h"

struct ledger_entry {
	char view[64], version[32];
	int64_t t_ns, dt_ns, rows;
	bool is_settled;
};

struct ledger {
	ARRAY(struct ledger_entry);
};

/* A span that was never exported has no entries. The caller frees .items. Reports any failure. */
int ledger_read(struct ledger *ledger, const char *folder, const struct span_id *id);
/* Whether a reading that has @held_ns of the span is as good as what the folder has of @view. */
bool ledger_allows(const struct ledger *ledger, const char *view, int64_t held_ns, bool is_settled);
/* Whether the folder and @held each have a part of the span that the other lacks. */
bool ledger_conflicts(const struct ledger *ledger, const char *view, struct held held);
void ledger_note(struct ledger *ledger, const char *view, const struct span_reading *span,
		 int64_t rows);
/* Whether it has entries, and all of them are settled. */
bool ledger_is_settled(const struct ledger *ledger);
int ledger_write(const struct ledger *ledger, const char *folder, const struct layout *table,
		 struct span_reading *span);
