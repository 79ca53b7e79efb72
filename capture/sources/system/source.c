/* The system source. No option selects it. */
#include "capture/core/source.h"

const struct source_type system_source = {
	.id = SOURCE_SYSTEM,
	.flags = SOURCE_LISTED_ON_REQUEST,
};
