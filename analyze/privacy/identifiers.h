/* The names in a recording that may identify a machine, a person or their work. */
#pragma once

#include "format/base/map.h"
#include "format/record.h"

#define TELLTALE_KINDS 11
#define TELLTALE_MAX_NAMES 500

/* In order of first appearance. */
struct telltale_list {
	const char *names[TELLTALE_MAX_NAMES];
	size_t count;
	bool more; /* than fit */
	struct map seen;
};

/* Starts as { 0 }. */
struct telltales {
	struct telltale_list kinds[TELLTALE_KINDS];
};

const char *telltale_title(size_t kind);
/* 0 or -ENOMEM. */
int telltales_find(struct telltales *telltales, unsigned source, const struct record *record);
void telltales_free(struct telltales *telltales);
