/*
 * The kernel's counts of Advanced Error Reporting (AER). A function that has that capability has a
 * file for each severity, with a line for each kind of error and a total of the reports:
 *
 *     RxErr 9
 *     BadTLP 1
 *     TOTAL_ERR_COR 10
 */
#pragma once

#include "format/pcie/topology.h"

#define AER_SEVERITIES 3

struct aer_severity {
	const char *name;
	const char *file;      /* with a function's own counts */
	const char *root_file; /* with a root port's total for everything below it */
};

extern const struct aer_severity aer_severities[AER_SEVERITIES];

/* If @path is a function's own file, returns its severity and sets @address. Otherwise NULL. */
const struct aer_severity *aer_parse_path(struct span path, int64_t *address);

struct aer_count {
	struct span kind;
	uint64_t count;
	bool is_total;
};

/* Takes the next line that holds a count from @text. False at the end. */
bool aer_next_count(struct span *text, struct aer_count *count);

/*
 * The folder that a root port has if the kernel handles its errors. Where firmware handles them,
 * the counts exist too, but stay at 0. In a snapshot, an empty note says that the folder exists.
 */
struct aer_path {
	char text[96];
};

struct aer_path aer_service_path(int64_t root_port);
/* Whether the function's own counts were recorded. */
bool aer_has_counts(const struct snapshot *snapshot, int64_t address);
