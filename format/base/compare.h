/* Finding where two texts begin to differ. */
#pragma once

#include "format/base/span.h"

/* How many bytes at the start of @a and @b are equal. */
size_t span_common_prefix(struct span a, struct span b);
