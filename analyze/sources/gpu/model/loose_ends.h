/*
 * A client's readings cover the time between the first and the last. It may have done work outside
 * them in three ways, and each makes some time unknown:
 *
 * - Before it was found. Its first reading shows work that could not be credited (see account.h).
 *   On each engine, the time that its work took is unknown, counted back from that reading.
 * - After its last reading. If it was working then and is gone now, the time from that reading
 *   until it was found gone is unknown. A client that had been idle for a while loses nothing.
 * - In a job that the driver had not counted yet. The intervals since its last work then only seem
 *   idle. One sign of such a job is active memory. The other is that its last work was a long job,
 *   and it has been quiet for less time than that job took.
 *
 * For example, i915 adds 10 s to a counter at 10 s, and the recording ends at 19 s. The last 9 s
 * are unknown, since the next 10 s of work may be under way.
 */
#pragma once

#include "analyze/sources/gpu/model/engine_counters.h"

/*
 * Call when no reading will follow, and all of the client's spans are stored. Those spans end at
 * @stored_until_ns.
 */
void loose_ends_mark(struct gpu *gpu, const struct account *account, int64_t stored_until_ns);
