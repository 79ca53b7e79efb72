/* Lists the files that a folder stands for as an INPUT. */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/base/arguments.h"

/* Starts as { 0 }. */
struct folder_listing {
	struct word_list paths; /* in order of name, so a ring's segments come in order */
	size_t unreadable;	/* the folders that could not be listed; each has had a message */
	struct arena arena;
	ARRAY(const struct stat *) visited;
};

/*
 * Lists the regular files in @folder and below it. Left out are hidden files, such as those that
 * rsync is still copying, our own databases, and in a ring's directory all that is no recording.
 */
void folder_list(struct folder_listing *listing, const char *folder);
void folder_listing_free(struct folder_listing *listing);
