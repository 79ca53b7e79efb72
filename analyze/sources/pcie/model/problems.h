/* The `problems` rows of the pcie source. */
#pragma once

#include "analyze/sources/pcie/model/layout.h"

/* Reports why a counter has no figure for an interval. @code is an error of group_delta(). */
void pcie_counter_problem(const struct pcie_counter *counter, int code, struct import *import,
			  const struct step *step);
/* Reports that an `outbound_read` was kept out of its link's figures in this interval. */
void pcie_echo_problem(struct import *import, const struct step *step);

/*
 * The problems that come from the machine itself and last for as long as it stays the same. Their
 * rows are written when it changes or the run ends, since only then is their length known. Starts
 * as { 0 }.
 */
struct pcie_open_problems {
	int64_t since_ns;
	struct buffer offline;	/* the root buses whose NUMA node has no online CPU */
	struct buffer unmapped; /* the other root buses whose stack is unknown */
	const char *no_pmu;	/* why the machine's PMUs, which it does have, cannot be used */
	const struct pcie_family *dma_only; /* the family, if it counts no outbound traffic */
	int refusal;  /* the errno with which the kernel refused every PMU, or 0 */
	bool assumed; /* a die's number had to be assumed from the order of the packages */
};

/* Replaces the content with the problems that @machine has from @now_ns on. */
void pcie_open_problems_find(struct pcie_open_problems *problems,
			     const struct pcie_machine *machine, int64_t now_ns);
/* Writes the problems' rows, which end at @now_ns. */
void pcie_open_problems_store(const struct pcie_open_problems *problems, struct import *import,
			      int64_t now_ns);
void pcie_open_problems_free(struct pcie_open_problems *problems);
