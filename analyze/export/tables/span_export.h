/* Brings the files of one span up to date. Failures are negative errno, and have been reported. */
#pragma once

#include "analyze/export/tables/layout.h"
#include "analyze/export/tables/reading.h"

struct exporter {
	const struct arguments *arguments;
	const char *folder;
	struct layouts layouts;
	struct import_job job; /* if the input is a database, it has only the runs */
	struct known_runs known;
	bool has_read_samples;
	bool has_left_out; /* of two parts of a span that cannot be joined, the shorter */
};

/* From the recordings of exporter->job, and the chunks that the folder has kept. */
int span_export_replayed(struct exporter *exporter, const struct span_id *id);
/* From the run numbered @recording in the database that is the input. */
int span_export_stored(struct exporter *exporter, const struct span_id *id, int64_t recording,
		       const struct holding *holding);
/* Exports again the spans that wait for a next run of @host, unless their run is in the input. */
int span_export_waiting(struct exporter *exporter, const char *host);
