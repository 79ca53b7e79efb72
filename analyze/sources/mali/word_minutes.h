/* Sums each counter of one Mali GPU for each minute, into stored_mali_word_minutes. */
#pragma once

#include "analyze/sources/mali/store.h"

struct word_sums {
	int64_t known_ns, value;
	double per_s_times_ns, peak_per_s;
	bool is_shown;
};

/* One word of each of the rows from @first to @last of an interval, as schema.sql numbers them. */
struct row_sums {
	size_t first, last;
	struct word_sums words[MALI_WORDS];
};

/* Starts as { 0 }. */
struct word_minutes {
	ARRAY(struct row_sums);
	int64_t gpu;
	int64_t t_ns; /* of the open minute's first interval */
	bool is_open;
};

/* Has the words that the views show of @block summed over these rows. */
void word_minutes_add_rows(struct word_minutes *minutes, const struct mali_store *store,
			   enum mali_block block, size_t first, size_t last);
void word_minutes_add(struct word_minutes *minutes, struct import *import, const struct step *step,
		      const struct mali_interval *interval);
void word_minutes_flush(struct word_minutes *minutes, struct import *import);
