#include "analyze/replay/lateness.h"

/* Less than this in the wrong phase is a smaller error than dropping two intervals would be. */
#define LATE_NS (250 * NS_PER_MS)

static bool holds_amounts(const struct frame *frame, const struct record *record)
{
	return record->kind == RECORD_COUNTS || record->kind == RECORD_DUMP ||
	       (frame->source == SOURCE_GPU && record->kind == RECORD_FILE &&
		strstr(record->name, "/fdinfo/"));
}

static int64_t counters_read_ns(const struct frame *frame)
{
	int64_t read_ns = frame->t_ns;

	for (size_t i = frame->count; i--;)
		if (frame->records[i].time_ns > read_ns && holds_amounts(frame, &frame->records[i]))
			read_ns = frame->records[i].time_ns;
	return read_ns;
}

bool lateness_take(struct lateness *lateness, const struct frame *sample, struct splits splits,
		   bool closes)
{
	int64_t read_ns = counters_read_ns(sample), lag_ns = read_ns - sample->t_ns;
	/* At either end a lag that is the same at the other does no harm. */
	bool started_late = lateness->start_lag_ns - lag_ns > LATE_NS;
	bool beyond = read_ns - LATE_NS > splits.next_mark_ns ||
		      read_ns - lateness->lag_ns - LATE_NS > splits.end_ns;
	bool spans_mark = sample->t_ns - LATE_NS > splits.inner_mark_ns;
	bool spoilt = sample->source != SOURCE_FILES &&
		      (started_late || beyond || spans_mark || lateness->was_beyond);

	*lateness = (struct lateness){ lag_ns, spoilt || !closes ? lag_ns : lateness->start_lag_ns,
				       beyond };
	return spoilt;
}
