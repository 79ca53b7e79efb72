/* Tells a file's type from its first bytes. */
#pragma once

#include "format/base/span.h"

#define FILE_HEAD_SIZE 4096

enum file_type {
	FILE_UNKNOWN, /* perhaps a recording whose start is damaged */
	FILE_FOREIGN,
	FILE_RECORDING,
	FILE_TEXT, /* it could be the text form */
	FILE_DATABASE,
};

enum file_type file_type_of(struct span head);
/* The type of the file at @path. Anything but a readable regular file is FILE_UNKNOWN. */
enum file_type file_type_at(const char *path);
/*
 * Says why a file that starts with @head cannot be read as a recording. The text is meant to follow
 * the file's name, as in "x.gz is compressed or an archive; unpack it first".
 */
const char *file_type_complaint(struct span head);
