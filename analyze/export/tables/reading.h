/* A *reading* is one span of a run as a database, which is ready to be exported. */
#pragma once

#include "analyze/export/tables/grid.h"
#include "analyze/export/tables/runs.h"
#include "analyze/replay/import.h"

/* The caller sets the first two members, and leaves the rest 0. */
struct span_reading {
	struct span_id id;
	bool needs_findings;

	struct db db; /* for this run, its views hold only the span */
	int64_t recording;
	struct clock_rows clock;
	struct held held; /* if it has nothing, there are no rows to export */
	bool is_settled;
};

/* Both return 0, or a negative errno after a message. Free the reading in every case. */
int reading_replay(struct span_reading *reading, const struct import_job *job,
		   const struct run_info *run, const struct next_runs *next);
/* Reads the run numbered @recording of the database that is the only one of the @inputs. */
int reading_load(struct span_reading *reading, const struct word_list *inputs, int64_t recording,
		 const struct holding *holding);
void reading_free(struct span_reading *reading);
