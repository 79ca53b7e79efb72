#pragma once

#include "capture/core/source.h"

/* For --list without -e: says in the status whether events could be counted. */
int list_status(struct source *source);
/* Prints every event that -e takes by name on this machine, and each PMU's fields. */
void list_events(struct source *source);
