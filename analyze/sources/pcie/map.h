/* --pcie-map: a file that says which root bus each Intel stack or AMD I/O block serves. */
#pragma once

#include <stdbool.h>

struct pcie_machine;
struct pcie_map;

/*
 * Reads a map file. @path is borrowed, for later messages. On failure, prints why and gives NULL.
 */
struct pcie_map *pcie_map_load(const char *path);
void pcie_map_free(struct pcie_map *map);

/* Calls map_file_apply(), and prints its error if it fails. */
int pcie_map_apply(const struct pcie_map *map, struct pcie_machine *machine, bool lenient);
