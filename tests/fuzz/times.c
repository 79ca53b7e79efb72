/* The times of day that a user types for --from and --to. */
#include "analyze/base/wall_time.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct wall_time time;

	if (!wall_time_parse((struct span){ (const char *)data, size }, &time))
		return 0;
	if (time.precision_ns <= 0)
		abort();
	wall_time_label(time.ns, time.utc_offset_s);
	return 0;
}
