#include "capture/sources/pcie/map.h"

#include "format/pcie/map_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* It is one of the user's files, so it is not below --root. It may be a pipe. */
static int read_map(struct map_file *map, const char *path, struct error *error)
{
	FILE *file = fopen(path, "re");
	struct span text;
	char *bytes;
	int r;

	if (!file)
		return error_set(error, -EINVAL, "%s", strerror(errno));
	bytes = malloc(MAP_FILE_MAX_SIZE + 1);
	text = (struct span){ bytes, bytes ? fread(bytes, 1, MAP_FILE_MAX_SIZE + 1, file) : 0 };
	if (!bytes || ferror(file))
		r = error_set(error, bytes ? -EIO : -ENOMEM, "%s", strerror(errno));
	else
		r = map_file_parse(map, text, error);
	free(bytes);
	fclose(file);
	return r;
}

int pcie_map_store(struct source *source, struct pcie_machine *machine)
{
	const char *path = source->options->pcie_map;
	struct map_file map = { 0 };
	struct buffer lines = { 0 };
	struct error error;
	int r;

	if (!path)
		return 0;
	r = read_map(&map, path, &error);
	if (!r)
		r = map_file_apply(&map, machine, false, &error);
	/* Comments are left out, since they may name the machine and its interfaces. */
	map_file_print(&lines, &map);
	if (!r && lines.failed)
		r = error_set(&error, -ENOMEM, "out of memory");
	if (!r)
		source_note(source, PCIE_STORED_MAP, "%s", buffer_text(&lines));
	buffer_free(&lines);
	map_file_free(&map);
	source->required = true;
	return r < 0 ? error_set(&source->status, r, "--pcie-map %s: %s", path, error.text) : 1;
}
