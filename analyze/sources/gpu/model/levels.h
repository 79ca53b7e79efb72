/* A client's memory and other keys: rows that last until a value changes. */
#pragma once

#include "analyze/sources/gpu/model/client.h"

#define REGION_STATISTICS (FDINFO_OLD_RESIDENT - FDINFO_TOTAL)

struct region {
	const char *name;
	/* By kind, from FDINFO_TOTAL, or UNKNOWN: in the latest text, and in the open row. */
	int64_t values[REGION_STATISTICS + 1], shown[REGION_STATISTICS];
	int64_t since_ns; /* UNKNOWN while no row is open */
};

struct key {
	const char *name;
	struct buffer line, shown; /* "KEY: VALUE" or empty: likewise */
	int64_t since_ns;
};

/* NULL without memory. They start with no value. */
struct region *region_new(struct gpu *gpu, struct client *client, struct span name);
struct key *key_new(struct gpu *gpu, struct client *client, struct span name);
void key_set(struct gpu *gpu, struct key *key, const struct fdinfo_field *field);

/* Takes all values away, as before a text of a new shape. */
void levels_clear(struct client *client);
/* Ends and starts rows for what differs in the present frame. */
void levels_commit(struct gpu *gpu, struct client *client);
/* Ends every row at @end_ns. Whatever does not change in the present frame goes on from there. */
void levels_break(struct gpu *gpu, struct client *client, int64_t end_ns);
void levels_free(struct client *client);
