#include "analyze/sources/pcie/map.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "format/pcie/map_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct pcie_map {
	const char *path;
	struct map_file file;
};

static int parse_file(struct map_file *map, FILE *file, struct error *error)
{
	char *text = allocate(MAP_FILE_MAX_SIZE + 1);
	size_t size = fread(text, 1, MAP_FILE_MAX_SIZE + 1, file);
	int r;

	if (ferror(file))
		r = error_set(error, -EIO, "%s", strerror(errno));
	else
		r = map_file_parse(map, (struct span){ text, size }, error);
	need_memory(r != -ENOMEM);
	free(text);
	return r;
}

struct pcie_map *pcie_map_load(const char *path)
{
	struct pcie_map *map = allocate(sizeof(*map));
	FILE *file = fopen(path, "re");
	struct error error;
	int r;

	if (file) {
		map->path = path;
		r = parse_file(&map->file, file, &error);
		fclose(file);
	} else {
		r = error_set(&error, -EIO, "%s", strerror(errno));
	}
	if (!r)
		return map;
	message("--pcie-map %s: %s", path, error.text);
	pcie_map_free(map);
	return NULL;
}

void pcie_map_free(struct pcie_map *map)
{
	if (map)
		map_file_free(&map->file);
	free(map);
}

int pcie_map_apply(const struct pcie_map *map, struct pcie_machine *machine, bool lenient)
{
	struct error error;
	int r = map_file_apply(&map->file, machine, lenient, &error);

	return r < 0 ? fail(r, "--pcie-map %s: %s", map->path, error.text) : 0;
}
