/*
 * An account holds what is needed to turn one client's counters into work for each interval. It
 * does not say where the counters came from: client.c wraps it for fdinfo. This file has only the
 * data and its meaning, and accounting.c makes every change of state.
 *
 * Terms
 *
 * A driver's counters run from the moment a client is opened, so work is the rise between two
 * readings. To *account for* an interval is to decide the client's work in it: an amount, or
 * unknown. Intervals are accounted for in order, at each sample that read the client. If earlier
 * samples did not read it, the rise is shared out among all the intervals since the last that did.
 *
 * A client's *first reading* has no reading before it. Normally it is only a starting point. But
 * if the client cannot be older than the run, the value of that reading is work of this run too,
 * and is *credited*: counted as a rise from 0.
 *
 * States
 *
 *    found while                a reading                       a sample
 *    sampling ----> NEW_UNREAD -----------> NEW_FIRST_READING ------------+
 *                       |                                     (may credit |
 *                       | its id shows that it                the reading)|
 *                       | was seen before                                 |
 *    there at the       v       a reading                       a sample  v
 *    start -------->  UNREAD   ----------->   FIRST_READING   -------> COUNTING <--+
 *                       ^                                                 |        |
 *                       |                                                 +--------+
 *              a gap, in any state                                     readings, samples
 *
 * "There at the start" includes the first sample after a gap. "A sample" is one that read the
 * client, or that found it gone after a reading. On xe, a first reading also stays in its state
 * until the tick rate is known, if it has cycles to turn into time (see ticks.h).
 *
 * In any of those states, the client also has a presence:
 *
 *          its last holder goes             the next sample           30 s, a gap
 *    HELD ----------------------> RELEASED -----------------> ABSENT -------------> freed
 *      ^                             |                          |      or the end
 *      +------ a holder appears -----+--------------------------+
 *
 * A gap or the end also frees a RELEASED client.
 *
 * Examples
 *
 * Samples are 1 s apart. Counters and work are in ms.
 *
 * Found late. The process starts at 2 s, but the recorder first sees its client at 5 s. The first
 * reading is too large for the interval that found it, so it is spread from the process's start.
 * Had the process started before the run, there would be no work until 5 s, and then the 1 ms.
 *
 *    time      2 s       3 s       4 s       5 s       6 s
 *    counter                                 1500      1501
 *    work       |   500   |   500   |   500   |    1    |
 *    state                                   NEW_UNREAD, NEW_FIRST_READING, then COUNTING
 *
 * A dip. Drivers may print a lower value for a while. The interval of the fall waits in
 * engine_counters.c until a later reading shows that it was a dip and not a restart.
 *
 *    time      0 s       1 s       2 s
 *    counter   100        90       130
 *    work       |    0    |   30    |
 *    state     COUNTING throughout
 *
 * The device suspends (xe). The recorder does not read a suspended device. This one slept as soon
 * as the read at 1 s allowed, so the work that is found at 5 s must be what woke it. Had it stayed
 * awake for longer, that work would be shared among all the intervals in which it was awake.
 *
 *    time      0 s       1 s       2 s       3 s       4 s       5 s
 *    device    active              suspended                     active
 *    counter     0        10                                      60
 *    work       |   10    |    0    |    0    |    0    |   50    |
 *    state     COUNTING throughout
 *
 * The machine suspends, which is a gap. The rise across a gap is not counted.
 *
 *    time      0 s       1 s   ...gap...     5 s       6 s
 *    counter     0        10                  70        75
 *    work       |   10    |   no interval     |    5    |
 *    state     COUNTING                      UNREAD, FIRST_READING, then COUNTING
 */
#pragma once

#include "analyze/sources/gpu/model/device.h"
#include "format/gpu/driver_quirks.h"

enum account_state {
	/* The client appeared while sampling, so its first reading may be credited. */
	ACCOUNT_NEW_UNREAD,
	ACCOUNT_NEW_FIRST_READING,
	/* The client may have worked before the run or in a gap, so nothing is credited. */
	ACCOUNT_UNREAD,
	ACCOUNT_FIRST_READING,
	/* The counters have a starting point, and the time up to it is accounted for. */
	ACCOUNT_COUNTING,
};

enum account_presence {
	ACCOUNT_HELD,	  /* some process holds the client */
	ACCOUNT_RELEASED, /* none does, but no sample has come since the last one let go */
	ACCOUNT_ABSENT,	  /* none did at a sample; the client may still come back */
};

struct account {
	int64_t id; /* the column `client` */
	struct gpu_device *device;
	char *driver;			    /* NULL until it is known */
	const struct driver_quirks *quirks; /* of that driver; never NULL */
	struct named_list engines;	    /* of struct engine_counters */

	enum account_state state;
	enum account_presence presence;
	int64_t first_ns,
		last_ns; /* when it was first seen, and last seen by a holder that has gone */
	/* When the oldest process that held it started, counted from the start of the run. */
	int64_t oldest_start_ns;
	/* While ABSENT: the start of the interval in which its last holder went. */
	int64_t left_ns;
	int64_t released_ns; /* unless HELD: when the recorder found its last holder gone */

	/* In the two FIRST_READING states: the time of the frame that held that reading. */
	int64_t first_reading_frame_ns;
	/* Its latest reading: when it was taken, and the time of its frame. UNKNOWN if unread. */
	int64_t read_ns, read_frame_ns;
	struct tick_reading ticks; /* its latest drm-total-cycles, or UNKNOWN */
	/* The sum of all rises of its counters, in mixed units. It only serves to rank holders. */
	double work_so_far;
	/*
	 * What that was at the first reading. It starts from the counters' own values, so that two
	 * replays which start at different times agree on it.
	 */
	double work_at_first;
	char label[40]; /* for `problems`, such as "with client_id 7" */

	/* The time up to which it is accounted for, and when the reading for that was taken. */
	int64_t accounted_ns, accounted_read_ns;
	/* The start of the first interval that its readings covered; UNKNOWN until there is one. */
	int64_t measured_from_ns;
	/*
	 * A client that is read only once gives no rate. If that reading shows work, this interval
	 * becomes unknown. The two times are equal while there is no such interval.
	 */
	int64_t single_read_from_ns, single_read_to_ns;

	/* A first reading that was not credited: its time, and how long its work took. */
	int64_t uncredited_until_ns, uncredited_ns;
	/* If its latest reading shows a job under way: since when they have. Else UNKNOWN. */
	int64_t has_job_since_ns;

	/*
	 * A shortcut for idle clients: the block in which all its engines are steady (see
	 * engine_counters.h) and none reports a clock, so that they need no visit. Else UNKNOWN.
	 */
	int64_t steady_block_ns;
};

static inline bool account_is_new(const struct account *account)
{
	return account->state == ACCOUNT_NEW_UNREAD || account->state == ACCOUNT_NEW_FIRST_READING;
}

static inline bool account_is_unread(const struct account *account)
{
	return account->state == ACCOUNT_NEW_UNREAD || account->state == ACCOUNT_UNREAD;
}

static inline bool account_has_first_reading(const struct account *account)
{
	return account->state == ACCOUNT_NEW_FIRST_READING ||
	       account->state == ACCOUNT_FIRST_READING;
}
