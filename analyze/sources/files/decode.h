/* The figures in some well-known files that hold more than one number. */
#pragma once

#include "format/base/span.h"

#define FILE_FIGURES_MOST 12

struct file_figure {
	char name[24];
	const char *unit; /* or NULL */
	double value;
};

struct file_figures {
	struct file_figure items[FILE_FIGURES_MOST];
	size_t count; /* 0 if the file is not known, or not understood */
};

struct file_figures file_decode(const char *path, struct span content);
