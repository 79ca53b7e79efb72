/* A busy counter, which may step back for a while, wrap, or start over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A fall that is not made up within this time was no dip. */
#define DIP_LIMIT_NS INT64_C(10000000000)

/* Any of the numbers may be UNKNOWN. */
struct counter {
	int64_t last, mark; /* its latest value, and the highest */
	int64_t dip_ns;	    /* since when it has been below the mark */
	/* Its rise since counter_settle(): of the mark, and of the value if it has not fallen. */
	int64_t held, raw;
	bool was_reset;	   /* @held is unknown for that reason */
	bool is_far_below; /* the last value to be compared with the mark was, by over 10 ms of work
			    */
};

/* Takes @value as the starting point. */
void counter_start(struct counter *counter, int64_t value);
/* Takes a reading and returns the mark's rise. A second of work raises the counter by @per_s. */
int64_t counter_read(struct counter *counter, int64_t value, int64_t time_ns, int64_t per_s);
/* Adds @amount, unless UNKNOWN, to the rise. */
void counter_add(struct counter *counter, int64_t amount);
/* True, once, if a dip has lasted too long by @time_ns. The mark then falls to the value. */
bool counter_give_up(struct counter *counter, int64_t time_ns);
/* Counts the rise from 0 again. */
void counter_settle(struct counter *counter);
