#include "analyze/sources/mali/word_minutes.h"

#include <math.h>

void word_minutes_add_rows(struct word_minutes *minutes, const struct mali_store *store,
			   enum mali_block block, size_t first, size_t last)
{
	struct row_sums *rows = APPEND(*minutes);

	*rows = (struct row_sums){ first, last };
	for (unsigned word = 0; word < MALI_WORDS; word++)
		rows->words[word].is_shown = mali_store_shows(store, block, word);
}

static void store_word(const struct word_minutes *minutes, struct import *import,
		       const struct row_sums *rows, unsigned word)
{
	const struct word_sums *sums = &rows->words[word];

	db_run_later(
		import->db,
		"INSERT INTO stored_mali_word_minutes (gpu, word, first, last, t_ns, recording,"
		" dt_ns, value, per_s, peak_per_s) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		INT(minutes->gpu), INT(word), INT(rows->first), INT(rows->last), INT(minutes->t_ns),
		INT(import->recording), INT(sums->known_ns),
		INT(sums->known_ns ? sums->value : UNKNOWN),
		REAL(sums->known_ns ? sums->per_s_times_ns / (double)sums->known_ns : NAN),
		REAL(sums->known_ns ? sums->peak_per_s : NAN));
}

void word_minutes_flush(struct word_minutes *minutes, struct import *import)
{
	for (size_t i = 0; minutes->is_open && i < minutes->count; i++) {
		struct row_sums *rows = &minutes->items[i];

		for (unsigned word = 0; word < MALI_WORDS; word++) {
			if (!rows->words[word].is_shown)
				continue;
			store_word(minutes, import, rows, word);
			rows->words[word] = (struct word_sums){ .is_shown = true };
		}
	}
	minutes->is_open = false;
}

static void add_rows(struct row_sums *rows, int64_t dt_ns, const struct mali_interval *interval)
{
	for (unsigned word = 0; word < MALI_WORDS; word++) {
		struct word_sums *sums = &rows->words[word];
		int64_t value = 0;
		double per_s;

		for (size_t row = rows->first; sums->is_shown && row <= rows->last; row++)
			value += interval->counts[row - 1][word];
		if (!sums->is_shown || value < 0)
			continue;
		per_s = (double)value * 1e9 / (double)interval->span_ns;
		sums->known_ns += dt_ns;
		sums->value += MIN(value, INT64_MAX - sums->value);
		sums->per_s_times_ns += per_s * (double)dt_ns;
		sums->peak_per_s = MAX(sums->peak_per_s, per_s);
	}
}

void word_minutes_add(struct word_minutes *minutes, struct import *import, const struct step *step,
		      const struct mali_interval *interval)
{
	if (minutes->t_ns / NS_PER_MINUTE != step->t_ns / NS_PER_MINUTE)
		word_minutes_flush(minutes, import);
	if (!minutes->is_open)
		minutes->t_ns = step->t_ns;
	minutes->is_open = true;
	for (size_t i = 0; i < minutes->count; i++)
		add_rows(&minutes->items[i], step->dt_ns, interval);
}
