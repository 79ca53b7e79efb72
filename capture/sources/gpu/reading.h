/*
 * Reads holders' fdinfo, and learns from it which client each holder belongs to.
 *
 * To *visit* a holder is to check that it is still what it was, and perhaps to record its fdinfo.
 * Each sample visits only the *first* holder of each client, since all of them give the same text.
 * Any other holder is visited when it is in the *queue*: because a walk has just found it, for the
 * first time or again, or because it has become its client's first. It stays in the queue for as
 * long as it cannot be read, such as while its device sleeps.
 *
 * For example, process 10 has client 7 on descriptor 3, and forks. The scan finds descriptor 3 in
 * process 11, and queues it. Its first reading says client 7, so it joins that client. Samples go
 * on reading process 10 alone. When that exits, the holder in process 11 becomes the first, is
 * queued, and is read in the same sample.
 *
 * The functions that return an int give 0 or -ENOMEM.
 */
#pragma once

#include "capture/sources/gpu/clients.h"

/*
 * Records one reading of each known client whose device is due. Between samples, it does so only
 * for devices that have just resumed. There it also reads the clients whose pace asks for it (see
 * pace.h), and after a node was closed it checks which clients are gone.
 */
int reading_sample(struct clients *clients);
/* Visits the holders that are queued. */
int holders_visit_queued(struct clients *clients);
/* When the pace of some client next asks for a look, or FOREVER. */
int64_t reading_next_look_ns(const struct clients *clients);
