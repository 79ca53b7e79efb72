/* The same input is parsed as GET_PARAM values, as a devfreq table and as a dump. */
#include "format/mali/devfreq.h"
#include "format/mali/dump.h"
#include "format/mali/layout.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = { (const char *)data, size }, half = { input.data, size / 2 };
	struct mali_clock before = mali_clock_parse(half, half);
	struct mali_clock after = mali_clock_parse(input, input);
	struct mali_layout layout;

	if (!(mali_clock_mean_hz(&before, &after) >= 0))
		abort();
	mali_dump_repeats(input, input);
	if (mali_layout_parse(&layout, input) < 0)
		return 0;
	if (!layout.cores || layout.count != 2 + layout.slices + layout.cores)
		abort();
	/* Every block lies inside the dump, in a place of its own. */
	for (size_t i = 0; i < layout.count; i++) {
		if (layout.instances[i].offset + MALI_BLOCK_BYTES > layout.dump_size)
			abort();
		for (size_t k = 0; k < i; k++)
			if (layout.instances[k].offset == layout.instances[i].offset)
				abort();
	}
	return 0;
}
