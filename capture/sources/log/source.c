/* The log source. No option selects it. */
#include "capture/core/source.h"

const struct source_type log_source = {
	.id = SOURCE_LOG,
	.flags = SOURCE_LISTED_ON_REQUEST,
};
