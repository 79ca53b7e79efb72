/* Hands the fields of a client's text to its series, regions and keys. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

/* The client was read at @time_ns, and its text was as before. */
static inline void reading_repeat(const struct gpu *gpu, struct client *client, int64_t time_ns)
{
	client->read_ns = time_ns;
	client->read_frame_ns = gpu->now_ns;
}

/* Takes a text that differs from the client's last only in its figures; false for any other. */
bool reading_patch(struct gpu *gpu, struct client *client, const struct record *record);
/* Takes any text of the client. Returns false if it was cut short, and so is no reading. */
bool reading_load(struct gpu *gpu, struct client *client, const struct record *record,
		  const struct fdinfo_summary *summary);
