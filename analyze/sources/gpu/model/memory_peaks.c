#include "analyze/sources/gpu/model/memory_peaks.h"

#include "analyze/sources/gpu/model/named.h"

#include <stdlib.h>

/*
 * Memory means resident bytes, or total bytes where the driver prints no resident figure. A level
 * that still held at the last sample is made to last 1 ns longer, so that it counts even if it
 * began there.
 */
#define LEVELS                                                                              \
	"SELECT coalesce(comm, 'unknown') || '/' || region, t_ns,"                          \
	" t_ns + dt_ns + is_last AS end_ns, coalesce(resident_bytes, total_bytes) AS bytes" \
	" FROM stored_gpu_memory m CROSS JOIN stored_gpu_clients USING (client)"            \
	" WHERE m.recording = ? AND bytes IS NOT NULL"

static void raise_phase(struct memory_peaks *peaks, size_t phase, double bytes)
{
	struct phase_peak *last =
		peaks->phases.count ? &peaks->phases.items[peaks->phases.count - 1] : NULL;

	if (last && last->phase == phase)
		last->bytes = MAX(last->bytes, bytes);
	else
		*APPEND(peaks->phases) = (struct phase_peak){ phase, bytes };
}

/*
 * Counts a level towards the peak of the run, and of each phase that it touches. A level that was
 * read at a mark counts for the phases on both sides.
 */
static void raise_peaks(void *arg, struct level level)
{
	struct memory_peaks *peaks = arg;
	const struct gpu_blocks *blocks = peaks->blocks;
	size_t low = 0, high = blocks->count;

	if (!level.value)
		return;
	peaks->bytes = MAX(peaks->bytes, level.value);
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (blocks->items[middle].from_ns >= level.to_ns)
			high = middle;
		else
			low = middle + 1;
	}
	while (low-- && blocks->items[low].to_ns >= level.from_ns)
		raise_phase(peaks, blocks->items[low].phase, level.value);
}

/*
 * A program's clients need not peak at the same time, so this follows their sum through every
 * change. Returns false if @sql does not give a subject's latest ends first.
 */
static bool add_levels(struct import *import, const char *sql, const struct gpu_blocks *blocks,
		       struct named_list *subjects)
{
	sqlite3_stmt *row = db_query(import->db, sql, INT(import->recording));

	while (db_next(import->db, row)) {
		struct span name = span_of(column_text(row, 0));
		struct memory_peaks *peaks = named_find(subjects, name);
		struct level level = { column_int(row, 1), column_int(row, 2),
				       column_real(row, 3) };

		if (!peaks) {
			peaks = named_add(subjects, name, sizeof(*peaks));
			peaks->blocks = blocks;
			peaks->sum = (struct level_sum){ raise_peaks, peaks };
		}
		if (!level_sum_add(&peaks->sum, level)) {
			sqlite3_reset(row);
			return false;
		}
	}
	return true;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct memory_peaks *const *)left)->name,
		      (*(struct memory_peaks *const *)right)->name);
}

static void release_peaks(void *item)
{
	struct memory_peaks *peaks = item;

	level_sum_finish(&peaks->sum);
	free(peaks->phases.items);
}

void memory_peaks_find(struct import *import, const struct gpu_blocks *blocks,
		       void (*take)(void *arg, const struct memory_peaks *peaks), void *arg)
{
	static const struct gpu_blocks no_blocks;
	struct named_list subjects = { 0 };
	struct memory_peaks *peaks;

	if (import->phase_count <= 1)
		blocks = &no_blocks;
	/* Sorting takes most of the time, and is needed only after a cut or a merge. */
	if (!add_levels(import, LEVELS " ORDER BY m.rowid DESC", blocks, &subjects)) {
		named_free(&subjects, release_peaks);
		add_levels(import, LEVELS " ORDER BY end_ns DESC", blocks, &subjects);
	}
	if (named_count(&subjects))
		qsort(subjects.in_order.items, named_count(&subjects),
		      sizeof(*subjects.in_order.items), compare_names);
	named_each(peaks, &subjects) {
		level_sum_finish(&peaks->sum);
		take(arg, peaks);
	}
	named_free(&subjects, release_peaks);
}
