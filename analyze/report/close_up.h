/*
 * A close-up shows the time around a fault or a limit: the timeline that the finding rests on, and
 * the others that changed most at that time. It is a small report of its own, on a narrower window,
 * so it has single samples even where the whole report has only minutes.
 */
#pragma once

#include "analyze/report/gather.h"

/* Gives the findings of a gathered report their close-ups. Returns 0, or -EIO after a message. */
int close_ups_gather(struct report *report, struct db *db);
