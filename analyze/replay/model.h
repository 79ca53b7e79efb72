/*
 * A model turns one source's records into rows of its module's tables. The replay calls its step()
 * with each of that source's frames, in order and once, however the input was cut, joined or
 * damaged. The replay also finds the gaps, so a model only has to obey step->dt_ns.
 *
 * A model for a counter file, for example, remembers the last value. In each step it stores the
 * difference as a row for step->t_ns and step->dt_ns, unless step->dt_ns is 0.
 */
#pragma once

#include "analyze/db/sqlite.h"
#include "format/snapshot.h"

/* A record of the present frame, and what it did to the snapshot. */
struct reading {
	struct record record;
	/* NULL if the record does not last, or if its name went later in the frame. */
	struct entry *entry;
	/* For RECORD_GONE: what the model had left in the entry's @user. */
	void *user;
	bool changed; /* its kind or data differs from the name's last record */
};

struct step {
	/* With the whole frame applied. Each entry's @user is the model's. */
	const struct snapshot *snapshot;
	const struct reading *readings;
	size_t count;

	int64_t now_ns; /* the frame's time */
	/*
	 * The interval that a sample closes. dt_ns is 0, and the readings are only a starting
	 * point, for the first sample and for the first after a gap (damage, a suspend, a missing
	 * piece). The gap itself already has its `problems` row.
	 */
	int64_t t_ns, dt_ns;
	size_t phase; /* of that interval: an index into import->phases */
	/* Not a sample: dt_ns is 0, and amounts belong to the interval that is still open. */
	bool between;
	/*
	 * The readings are the whole snapshot, with their old times, and a RECORD_GONE for what
	 * went meanwhile: the start of a cut, or the end of a gap.
	 */
	bool carried;
};

/* Marks with equal names share one. Phase 0 is the time before the first mark. */
struct phase {
	char *name;
	int64_t dt_ns; /* known only to a module's totals() */
};

struct run_part;

struct import {
	struct db *db;
	int64_t recording;
	int64_t interval_ns;	    /* 0 if the recording does not say */
	int64_t start_ns;	    /* CLOCK_BOOTTIME at the start of the run */
	int64_t first_ns, last_ns;  /* the first and the latest sample of any source */
	const struct snapshot *run; /* the run source's: host name, kernel release */
	void *const *settings;	    /* by source, from each module's read_settings() */
	/*
	 * Only the span's own samples, levels and events are wanted. Each model then starts just
	 * its lookback_ns before the span, and may leave out the sums for each minute.
	 */
	bool is_brief;
	struct phase *phases;
	size_t phase_count;
	/* For a module's totals() only: see totals.h. */
	const struct run_part *parts;
	size_t part_count;
	struct map problems; /* private */
};

/* The calls return 0, or a negative errno after a message. They need not check db->failed. */
struct model {
	/*
	 * Whether a record holds counters, whose rise since the last reading is an amount. If such
	 * a record was read late, the replay may have to drop its interval (lateness.h). NULL for a
	 * source that has only levels.
	 */
	bool (*holds_amounts)(const struct record *record);
	/*
	 * The source is sampled only about once a second. In a cut, its carried frame can therefore
	 * be older than the others, and does not say where the cut starts.
	 */
	bool is_slow;
	/* Its finish() adds to another model's tables, so it comes before that of the others. */
	bool finishes_first;
	/* How far back its rows depend on earlier frames. 0 stands for the whole margin. */
	int64_t lookback_ns;
	size_t size; /* of the state that the calls share, which starts zeroed */
	/* Optional; called before the first step, and only if the run has this source. */
	int (*start)(void *state, struct import *import);
	int (*step)(void *state, struct import *import, const struct step *step);
	int (*finish)(void *state, struct import *import);
	/* Follows start(), also after a failure. The snapshot still exists. */
	void (*free)(void *state);
};

/* The lookback of a model that compares each reading only with the one before. */
#define SHORT_LOOKBACK_NS (3 * NS_PER_S)

/* A holds_amounts() for sources whose counters are perf readings or dumps. */
bool record_holds_counts(const struct record *record);

/*
 * Adds a `problems` row: what could not be known from @t_ns for @dt_ns, why, and what to do.
 * @kind is a short fixed word. A row that touches or overlaps an equal one extends it, so a lasting
 * problem may be reported at every step.
 */
void import_problem(struct import *import, unsigned source, const char *kind, int64_t t_ns,
		    int64_t dt_ns, const char *format, ...) PRINTF(6);

/* Notes a fact about the run as a whole, which totals() may ask for with import_has_flag(). */
void import_set_flag(struct import *import, const char *flag);
