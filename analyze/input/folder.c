#include "analyze/input/folder.h"

#include "analyze/base/message.h"
#include "analyze/input/file_type.h"
#include "format/ring.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static bool is_ring(struct dirent *const *entries, int count)
{
	uint64_t sequence;

	for (int i = 0; i < count; i++)
		if (ring_name_parse(RING_SEGMENT, entries[i]->d_name, &sequence))
			return true;
	return false;
}

/* Symbolic links can lead to one folder twice, or in a circle. */
static bool visit_once(struct folder_listing *listing, const struct stat *folder)
{
	for (size_t i = 0; i < listing->visited.count; i++)
		if (listing->visited.items[i]->st_dev == folder->st_dev &&
		    listing->visited.items[i]->st_ino == folder->st_ino)
			return false;
	*APPEND(listing->visited) =
		memcpy(arena_alloc(&listing->arena, sizeof(*folder)), folder, sizeof(*folder));
	return true;
}

/* A ring's directory may hold anything else, such as crash dumps, and that is no fault. */
static bool is_input(const char *path, bool in_ring)
{
	uint64_t sequence;

	if (ring_name_parse(RING_SEGMENT, basename(path), &sequence) ||
	    ring_name_parse(RING_SAVED, basename(path), &sequence))
		return true;
	return in_ring ? file_type_at(path) == FILE_RECORDING : file_type_at(path) != FILE_DATABASE;
}

static void list_folder(struct folder_listing *listing, const char *folder, bool in_ring);

static void list_entry(struct folder_listing *listing, const char *path, bool in_ring)
{
	struct stat status;
	/* A link that leads nowhere is listed, so that the failure to open it is reported. */
	mode_t type = stat(path, &status) < 0 ? S_IFREG : status.st_mode;

	if (S_ISDIR(type))
		list_folder(listing, path, in_ring);
	else if (S_ISREG(type) && is_input(path, in_ring))
		*APPEND(listing->paths) = path;
}

/* @in_ring is set below a ring's directory, where lost+found may be, for example. */
static void list_folder(struct folder_listing *listing, const char *folder, bool in_ring)
{
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	struct dirent **entries;
	struct stat status;
	int count;

	if (stat(folder, &status) == 0 && !visit_once(listing, &status))
		return;
	count = scandir(folder, &entries, is_visible, alphasort);
	if (count < 0 && in_ring)
		return;
	if (count < 0) {
		message("cannot read %s: %s", folder, strerror(errno));
		listing->unreadable++;
		return;
	}
	in_ring = in_ring || is_ring(entries, count);
	for (int i = 0; i < count; i++) {
		list_entry(
			listing,
			arena_printf(&listing->arena, "%s%s%s", folder, slash, entries[i]->d_name),
			in_ring);
		free(entries[i]);
	}
	free(entries);
}

void folder_list(struct folder_listing *listing, const char *folder)
{
	list_folder(listing, folder, false);
}

void folder_listing_free(struct folder_listing *listing)
{
	free(listing->paths.items);
	free(listing->visited.items);
	arena_free(&listing->arena);
}
