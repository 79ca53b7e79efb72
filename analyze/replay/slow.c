#include "analyze/replay/slow.h"

double slow_coverage(struct import *import, enum source_id source, int64_t known_ns)
{
	int64_t last_ns =
		db_int(import->db,
		       "SELECT max(to_ns) FROM stored_stretches WHERE recording = ? AND source = ?",
		       INT(import->recording), INT(source));
	int64_t tail_ns = last_ns == UNKNOWN ? 0 : MAX(import->last_ns - last_ns, 0);
	int64_t span_ns = summary_span_ns(import, 0);

	known_ns = MAX(known_ns, 0) + (tail_ns <= NS_PER_S + import->interval_ns ? tail_ns : 0);
	return known_ns < span_ns ? (double)known_ns / (double)span_ns : 1;
}
