/* The `problems` rows of the pcie source. */
#pragma once

#include "analyze/sources/pcie/model/layout.h"

/* Why a counter has no figure for an interval. @code is what group_delta() returned. */
void problem_of_counter(const struct counter *counter, int code, struct import *import,
			const struct step *step);

/* What is doubtful about a machine for as long as it stays the same. Starts as { 0 }. */
struct doubts {
	int64_t since_ns;
	struct buffer offline, unmapped; /* lists of root buses */
	bool assumed;
};

/* Replaces the content. 0 or -ENOMEM. */
int doubts_find(struct doubts *doubts, const struct pcie_machine *machine, int64_t now_ns);
void doubts_store(const struct doubts *doubts, struct import *import, int64_t now_ns);
void doubts_free(struct doubts *doubts);
