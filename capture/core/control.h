/*
 * Requests to a running recorder: --mark, --work and --save. The recorder listens on an abstract
 * Unix socket that is named after its run's random id. Such a socket leaves no file behind, and
 * nobody can guess the name and bind it first. Each end checks the other's user id.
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

/* Opens the recorder's socket. Returns a descriptor, or a negative errno after a message. */
int control_listen(const struct run *run);
/* Returns true if it read a request from a permitted user. The caller must then answer it. */
bool control_accept(int listener, struct request *request);
void control_answer(struct request *request, bool done, const char *text);

/* Sends the requests in @options to a running recorder. A failure has been reported. */
int control_send(const struct options *options);
