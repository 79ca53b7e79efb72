#include "analyze/replay/lateness.h"

/* Less than this in the wrong phase is a smaller error than dropping two intervals would be. */
#define LATE_NS (250 * NS_PER_MS)

bool record_holds_counts(const struct record *record)
{
	return record->kind == RECORD_COUNTS || record->kind == RECORD_DUMP;
}

static int64_t counters_read_ns(const struct model *model, const struct frame *frame)
{
	int64_t read_ns = frame->t_ns;

	for (size_t i = frame->count; i--;)
		if (frame->records[i].time_ns > read_ns && model->holds_amounts(&frame->records[i]))
			read_ns = frame->records[i].time_ns;
	return read_ns;
}

bool lateness_spoils(struct lateness *lateness, const struct model *model,
		     const struct frame *sample, struct splits splits, bool closes)
{
	int64_t read_ns = counters_read_ns(model, sample), lag_ns = read_ns - sample->t_ns;
	/* Only a change of lag matters at the ends: a constant lag shifts both ends alike. */
	bool started_late = lateness->start_lag_ns - lag_ns > LATE_NS;
	bool beyond = read_ns - LATE_NS > splits.next_mark_ns ||
		      read_ns - lateness->lag_ns - LATE_NS > splits.end_ns;
	bool spans_mark = sample->t_ns - LATE_NS > splits.inner_mark_ns;
	bool spoilt = started_late || beyond || spans_mark || lateness->was_beyond;

	*lateness = (struct lateness){ lag_ns, spoilt || !closes ? lag_ns : lateness->start_lag_ns,
				       beyond };
	return spoilt;
}

int64_t lateness_overrun_ns(const struct lateness *lateness)
{
	int64_t ns = lateness->lag_ns - lateness->start_lag_ns;

	return ns > LATE_NS ? ns : 0;
}
