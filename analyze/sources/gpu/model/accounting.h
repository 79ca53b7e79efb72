/* Decides which samples a client's readings speak for. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

/* At a sample that closes no interval: its readings are a starting point. */
void settle_start(struct gpu *gpu, struct client *client);
/* At a sample that read the client: places the work found since the last such sample. */
void settle_client(struct gpu *gpu, struct client *client);
/* No reading will follow: the samples since the last one are unknown. Writes everything out. */
void settle_rest(struct gpu *gpu, struct client *client);
