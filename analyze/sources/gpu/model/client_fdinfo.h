/* Hands each field of a client's fdinfo to one of its engines, memory regions or other keys. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

/*
 * The fast way, for an fdinfo that differs from the client's last one only in its values. For any
 * other it returns false, and client_fdinfo_load() has to follow.
 */
bool client_fdinfo_patch(struct gpu *gpu, struct gpu_client *client, const struct record *record);
/* Takes any fdinfo of the client. Returns false if the driver cut it short, so it is no reading. */
bool client_fdinfo_load(struct gpu *gpu, struct gpu_client *client, const struct record *record,
			const struct fdinfo_summary *summary);
