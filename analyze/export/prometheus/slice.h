/* A slice is a span of one run in a database. This runs the metrics' queries on one. */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/export/prometheus/ledger.h"

struct slice {
	struct db *db;
	int64_t recording;
	int64_t from_ns;    /* the rows that start earlier have been settled before */
	int64_t settled_ns; /* those that start at this time or later are a tail */
	/* The last update's tails were from this run. */
	bool resumes;
	/* It has neither a tail nor a row that has been shown, so minutes will do. */
	bool by_minute;
	bool is_judged; /* its flags are wanted */
	/* It is the end of the newest run. Only then are the two times set. */
	bool is_newest;
	int64_t recent_ns;  /* the start of its last minute */
	int64_t present_ns; /* a level that ends then or later is a present one */
};

/* Returns 0, or -EIO after a message. */
int slice_count(struct ledger *ledger, const struct slice *slice);
