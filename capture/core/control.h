/*
 * --mark, --work and --save. A recorder listens on an abstract socket named after its run's random
 * id, so nothing is left behind and nobody can take the name first. Each end checks who the other
 * is.
 */
#pragma once

#include "capture/options.h"
#include "format/record.h"

/* Holds the run's id inside a wrapped command. */
#define CONTROL_VARIABLE "PCAP_REC_RUN"

enum request_type {
	REQUEST_MARK = 'm',
	REQUEST_WORK = 'w',
	REQUEST_SAVE = 's', /* flush, and answer with the ring's path */
};

struct request {
	int fd;
	enum request_type type;
	struct span text;
	char bytes[MARK_MAX_SIZE + 1];
};

/* The recorder's end. A descriptor, or a negative errno after a message. */
int control_listen(const struct run *run);
/* Returns true with a request from our owner, which has to be answered. */
bool control_accept(int listener, struct request *request);
void control_answer(struct request *request, bool done, const char *text);

/* The other end: carries out the requests in @options. A failure has been reported. */
int control_send(const struct options *options);
