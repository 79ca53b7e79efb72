/* The files source: whatever -f names, read whole at each sample. */
#include "capture/core/source.h"
#include "capture/core/message.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILES 10000
#define SEARCH_EVERY_NS NS_PER_S

/*
 * There is no separate list of files: each sample reads every name in the snapshot. A pattern that
 * matches no file is in the snapshot too, as an ENOENT error under the pattern's own text.
 */
struct files {
	ARRAY(char *) patterns; /* absolute */
	int64_t searched_ns;
	size_t matches;
};

static bool is_unmatched(const struct entry *entry)
{
	return entry && entry->kind == RECORD_ERROR &&
	       words_get(buffer_span(&entry->data), 0) == ENOENT;
}

static int found_path(struct source *source, const char *path, void *arg)
{
	const struct entry *entry = snapshot_get(&source->snapshot, path);
	struct files *files = arg;
	struct stat status;

	/* Skip devices and pipes, since merely opening one can have side effects. */
	if (fstatat(source->root_fd, path + 1, &status, 0) < 0 || !S_ISREG(status.st_mode))
		return 0;
	files->matches++;
	if (entry && !is_unmatched(entry))
		return 0;
	if (source->snapshot.by_name.count >= MAX_FILES)
		return error_set(&source->status, -EMFILE, "-f matches more than %d files",
				 MAX_FILES);
	source_read(source, "%s", path);
	return source->error;
}

/* Returns how many files match. */
static int search(struct source *source, struct files *files)
{
	files->matches = 0;
	files->searched_ns = source->t_ns;
	for (size_t i = 0; i < files->patterns.count; i++) {
		const char *pattern = files->patterns.items[i];
		size_t before = files->matches;
		int r = source_glob(source, pattern, found_path, files);

		if (r < 0)
			return r;
		if (files->matches == before)
			source_error(source, pattern, -ENOENT);
		else if (is_unmatched(snapshot_get(&source->snapshot, pattern)))
			source_gone(source, pattern);
	}
	return (int)files->matches;
}

static int add_pattern(struct files *files, const char *typed, const char *root)
{
	char *folder = *typed == '/' || *root ? NULL : getcwd(NULL, 0);
	struct buffer pattern = { 0 };

	if (folder && strcmp(folder, "/"))
		glob_escape(&pattern, folder);
	free(folder);
	buffer_printf(&pattern, "/%s", typed + strspn(typed, "/"));
	if (pattern.failed || ARRAY_ADD(files->patterns, pattern.data) < 0) {
		buffer_free(&pattern);
		return -ENOMEM;
	}
	return pattern.size > RECORD_MAX_NAME ? -ENAMETOOLONG : 0;
}

static int files_open(struct source *source)
{
	const struct options *options = source->options;
	struct files *files = source->state = calloc(1, sizeof(*files));
	const struct entry *entry;
	int r = files ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < options->files.count; i++)
		r = add_pattern(files, options->files.items[i], options->root);
	if (r >= 0)
		r = search(source, files);
	if (r < 0)
		return r;
	if (!r && options->sources == SOURCE_BIT(SOURCE_FILES))
		return error_set(&source->status, -ENOENT, "no regular file matches '%s'",
				 options->files.items[0]);
	snapshot_each(entry, &source->snapshot, "")
		if (is_unmatched(entry))
			message("no regular file matches '%s' yet", entry->name);
	error_print(&source->status, "%lld file%s", PLURAL_ARGS(r));
	return 0;
}

static int files_sample(struct source *source)
{
	struct entry *entry = snapshot_next(&source->snapshot, "", NULL);
	struct files *files = source->state;
	bool lost = false;

	while (entry) {
		struct entry *next = snapshot_next(&source->snapshot, "", entry->name);
		size_t count = source->snapshot.by_name.count;

		if (!is_unmatched(entry))
			source_read(source, "%s", entry->name);
		lost |= source->snapshot.by_name.count < count;
		entry = next;
	}
	if (lost || source->last || source->t_ns - files->searched_ns >= SEARCH_EVERY_NS)
		return search(source, files);
	return 0;
}

static void files_close(struct source *source)
{
	struct files *files = source->state;

	if (!files)
		return;
	for (size_t i = 0; i < files->patterns.count; i++)
		free(files->patterns.items[i]);
	free(files->patterns.items);
	free(files);
}

static bool files_is_requested(const struct options *options)
{
	return options->files.count > 0;
}

const struct source_type files_source = {
	.id = SOURCE_FILES,
	.flags = SOURCE_LISTED_ON_REQUEST,
	.is_requested = files_is_requested,
	.open = files_open,
	.sample = files_sample,
	.close = files_close,
};
