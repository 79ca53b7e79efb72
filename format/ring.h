/* The names of the files in a ring's directory. Each has a sequence number, and they sort by it. */
#pragma once

#include "format/base/units.h"

#define RING_SEGMENT "ring-"
#define RING_SAVED "saved-"

/* Returns a name such as "ring-0000000042.pcrec". @kind is RING_SEGMENT or RING_SAVED. */
struct label ring_name(const char *kind, uint64_t sequence);
bool ring_name_parse(const char *kind, const char *name, uint64_t *sequence);
