/* pcap-rec's command line. */
#pragma once

#include "format/base/array.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STATUS_FAILED 2
#define STATUS_FAILED_WITH_COMMAND 125 /* a status that a command seldom has itself */

#define SOURCE_BIT(id) (1U << (id))

#define MARK_MAX_SIZE 1024
#define WORK_LIMIT UINT64_C(1000000000000000)

enum pcie_by {
	PCIE_BY_STACK,
	PCIE_BY_PORT,
	PCIE_BY_DEVICE,
};

/* The values are those of HiSilicon's len_mode field. */
enum len_mode_option {
	LEN_MODE_OPTION_PAYLOAD = 1,
	LEN_MODE_OPTION_HEADERS,
	LEN_MODE_OPTION_BOTH,
};

struct text_list {
	ARRAY(const char *);
};

struct options {
	const char *output;
	int64_t interval_ns;
	int64_t duration_ns; /* 0: until stopped */
	int64_t ring_bytes;  /* 0: one file */
	/*
	 * Sets of SOURCE_BIT(). The recorder tries to open all @sources. The user asked for the
	 * @required ones, so it is an error if one of those fails.
	 */
	unsigned sources, required;
	struct text_list events, files;
	int pid; /* 0: every process */
	const char *host;
	const char *root; /* "" for the machine itself; no '/' at its end */
	enum pcie_by pcie_by;
	enum len_mode_option len_mode;
	const char *pcie_map;
	bool pcie_peer;
	bool force, quiet, list, list_events, enable_profiling, wake_sensors;
	/* Requests to a running recorder. */
	const char *mark, *work, *save;
	char **command;	    /* NULL, or ends with NULL */
	int failure_status; /* the exit status after a failure; set even if parsing fails */
};

/* Returns 0 to go on, 1 after --help or --version, or a negative errno after a message. */
int options_parse(struct options *options, int argc, char **argv);
/* Whether this is a request to a running recorder. */
bool options_is_request(const struct options *options);
