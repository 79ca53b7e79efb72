/*
 * The GPU views have a row for each sample of the gpu source, whose frames come in no fixed order
 * with ours. So the model only notes each client's *share* of an engine for each period. At the
 * end, every sample gets the share of the period in which it starts, and the result goes into the
 * same tables as work that fdinfo counted.
 *
 * Client 0 stands for an engine as a whole. Its share is the sum over the clients, which gives the
 * engine's peak. Where that is unknown, it gets an unknown span, so that a GPU of which we know no
 * client does not pass for idle.
 */
#pragma once

#include "analyze/replay/model.h"

struct share {
	int64_t from_ns, to_ns;
	double share;	 /* NaN if it is unknown */
	double hz;	 /* the engine's mean clock; 0 if it is unknown, and for a client */
	int64_t peak_hz; /* likewise */
};

/* The shares of one client and engine. Set the two ids, and leave the rest 0. */
struct share_row {
	int64_t engine_id, client;
	struct share open;
	int64_t stretch_ns; /* since when its shares have all been known, or all unknown */
};

void shares_start(struct import *import);
/* Give shares in order of time. Equal ones become one row. */
void shares_add(struct import *import, struct share_row *row, struct share share);
void shares_flush(struct import *import, struct share_row *row);
/* Call after the last frame and the last flush, and before the GPU's totals are computed. */
void shares_store(struct import *import);
