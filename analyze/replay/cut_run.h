/* Cutting a stored run down to a span. */
#pragma once

#include "analyze/spans/spans.h"

/* Deletes what lies outside @span, and the run's totals if it has any. */
void cut_run_rows(struct db *db, int64_t recording, struct time_span span);
/* The same, and computes the totals of the rest. */
void cut_run_in_place(struct db *db, int64_t recording, struct time_span span);
/* The same for a read-only database, which then seems to hold only these spans. */
void cut_runs_for_reading(struct db *db, const struct run_span *spans, size_t count);
/* Changes only the run's row of stored_recordings, which must come before its rows are cut. */
void cut_run_ends(struct db *db, int64_t recording, struct time_span span);
