/* Looks for signs, in a client's own fdinfo, that its driver's count is not the truth. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

/* A time in which a client has had buffers in use, and none of its counters has moved. */
struct standstill {
	bool is_on;
	int64_t since_ns;
	double work; /* the account's work_so_far */
};

/* Call it after each reading that changed. @standstill starts as { 0 }. */
void miscounts_check(struct gpu *gpu, struct gpu_client *client, struct standstill *standstill);
