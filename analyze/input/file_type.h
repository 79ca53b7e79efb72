/* What a file is, going by its first bytes. */
#pragma once

#include "format/base/span.h"

#define FILE_HEAD_SIZE 4096
#define DATABASE_APPLICATION_ID 0x50435245 /* "PCRE" */
#define DATABASE_VERSION 1

enum file_type {
	FILE_UNKNOWN, /* perhaps a recording whose start is damaged */
	FILE_FOREIGN,
	FILE_RECORDING,
	FILE_TEXT, /* it could be the text form */
	FILE_DATABASE,
};

enum file_type file_type_of(struct span head);
/* The same for a regular file by name; anything else is unknown. */
enum file_type file_type_at(const char *path);
/* Why a file with this start gave no recording, as the rest of a sentence about it. */
const char *file_type_complaint(struct span head);
