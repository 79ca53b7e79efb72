/* The words of the GPU model's `problems` rows about clients. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

/* Reports why a span of one engine is unknown, if it is. */
void explain_doubt(struct gpu *gpu, const struct client *client, const struct engine *engine,
		   const struct work *span);
void explain_unread_exit(struct gpu *gpu, const struct client *client);
/* Reports what was wrong throughout a client's life. */
void explain_client(struct gpu *gpu, const struct client *client);
/* Its work in that time does not lie between two readings. */
void explain_unread(struct gpu *gpu, const struct client *client, int64_t from_ns, int64_t to_ns);
/* The present frame has a text that looks meant as a client's, but has no key of one. */
void explain_garbled(struct gpu *gpu, int pid);
