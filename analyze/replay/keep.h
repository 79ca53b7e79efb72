/*
 * --keep: what is older than some time before the newest sample of its host is dropped. Runs are
 * compared by their wall clocks as last set. A run without a clock, or with one that was never set,
 * is compared only with itself. Runs on the two sides of a very long silence are not compared.
 */
#pragma once

#include "analyze/input/outline.h"

/* Narrows the windows of @runs, which are about to be imported, so that little is replayed in vain.
 */
void keep_narrow(struct db *db, struct outlines *runs, int64_t keep_ns);
/* Drops the old rows of every run in @db. A run that loses some is left without totals. */
void keep_apply(struct db *db, int64_t keep_ns);
