/* Reading holders' fdinfo, and learning from it which client each is. Both return 0 or -ENOMEM. */
#pragma once

#include "capture/sources/gpu/clients.h"

/* Records one reading of each known client; between samples, of those on a device that resumed. */
int reading_sample(struct clients *clients);
/* Visits the holders that are queued. */
int holders_visit_queued(struct clients *clients);
