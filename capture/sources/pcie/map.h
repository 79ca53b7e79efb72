/* --pcie-map: stores a map file's lines in the recording, where pcie_machine_load() finds them. */
#pragma once

#include "capture/core/source.h"
#include "format/pcie/machine.h"

/*
 * Call it once the machine is loaded. Returns 0 without the option, and 1 if it has stored a map,
 * after which the machine must be loaded again. For a file that cannot be read, or that the machine
 * contradicts, it returns a negative errno and sets source->status.
 */
int pcie_map_store(struct source *source, struct pcie_machine *machine);
