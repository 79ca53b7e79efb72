/* --pcie-map: a file that says which root bus each Intel stack serves. */
#pragma once

#include <stdbool.h>

struct pcie_machine;
struct pcie_map;

/* Keeps @path, for messages. Returns NULL after a message. */
struct pcie_map *pcie_map_load(const char *path);
void pcie_map_free(struct pcie_map *map);

/* As map_file_apply(); a failure has been reported. */
int pcie_map_apply(const struct pcie_map *map, struct pcie_machine *machine, bool lenient);
