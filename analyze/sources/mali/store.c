#include "analyze/sources/mali/store.h"

#include "analyze/base/message.h"
#include "analyze/sources/mali/word_minutes.h"
#include "format/mali/metrics.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define STORED_WORDS (MALI_WORDS - MALI_FIRST_NAMED_WORD)

struct mali_minute {
	int64_t t_ns, dt_ns;
	double numerator, denominator, peak;
};

/* How one GPU computes the metric that has the same index in mali_metrics[], and its sums. */
struct mali_metric_state {
	/* The words of the row of terms that hold these two; 0 if the GPU lacks the metric. */
	unsigned numerator, denominator;
	double divisor; /* NS_PER_S if the denominator is a time, else 1 */
	struct mali_minute minute;
};

struct mali_store {
	struct mali_tables *tables;
	const char *device;
	int64_t gpu;
	struct mali_layout layout;
	struct mali_names names;
	/*
	 * The term that each word of the row of terms holds. Many metrics share a term, such as
	 * GPU_ACTIVE, and it is stored only once.
	 */
	struct mali_term terms[MALI_WORDS];
	const char *term_texts[MALI_WORDS];
	unsigned term_end;
	struct word_minutes word_minutes;
	struct mali_metric_state metrics[];
};

void mali_tables_open(struct mali_tables *tables, struct import *import)
{
	tables->import = import;
	tables->next_gpu = (import->recording - 1) * 1000000000 + 1;
	tables->next_block =
		db_int(import->db, "SELECT coalesce(max(id) + 1, 0) FROM stored_mali_blocks");
	tables->samples = rows_new(import->db, "stored_mali_samples");
	tables->blocks = rows_new(import->db, "stored_mali_blocks");
}

void mali_tables_flush(struct mali_tables *tables)
{
	rows_flush(tables->samples);
	rows_flush(tables->blocks);
}

void mali_tables_free(struct mali_tables *tables)
{
	rows_free(tables->samples);
	rows_free(tables->blocks);
}

struct mali_store *mali_store_new(struct mali_tables *tables, const char *device)
{
	struct mali_store *store =
		allocate(sizeof(*store) + mali_metric_count * sizeof(*store->metrics));

	store->tables = tables;
	store->device = device;
	return store;
}

void mali_store_free(struct mali_store *store)
{
	if (store)
		free(store->word_minutes.items);
	free(store);
}

bool mali_store_shows(const struct mali_store *store, enum mali_block block, unsigned word)
{
	return store->layout.product ? store->names.of[block][word].size
				     : word >= MALI_HEADER_WORDS;
}

/* The block's instances are in the rows from @first to @last of each sample. */
static void describe_counters(struct mali_store *store, enum mali_block block, size_t first,
			      size_t last)
{
	struct import *import = store->tables->import;

	for (unsigned word = 0; word < MALI_WORDS; word++) {
		struct span name = store->names.of[block][word];
		char by_index[16];

		if (!mali_store_shows(store, block, word))
			continue;
		if (!name.size) {
			snprintf(by_index, sizeof(by_index), "%s_%u", mali_block_names[block],
				 word);
			name = span_of(by_index);
		}
		db_run(import->db,
		       "INSERT INTO stored_mali_counters (gpu, counter, recording, block, word, "
		       "first, last) VALUES (?, upper(?), ?, ?, ?, ?, ?)",
		       INT(store->gpu), SPAN(name), INT(import->recording),
		       TEXT(mali_block_names[block]), INT(word), INT(first), INT(last));
	}
}

static void describe_blocks(struct mali_store *store)
{
	const struct mali_layout *layout = &store->layout;
	struct import *import = store->tables->import;

	word_minutes_flush(&store->word_minutes, import);
	store->word_minutes.count = 0;
	store->word_minutes.gpu = store->gpu;
	/* Row 0 holds the terms, so instance i is in row i + 1. */
	for (size_t row = 1, first = 1; row <= layout->count; row++) {
		const struct mali_instance *instance = &layout->instances[row - 1];

		db_run(import->db,
		       "INSERT INTO stored_mali_instances (gpu, block, instance, recording, place) "
		       "VALUES (?, ?, ?, ?, ?)",
		       INT(store->gpu), TEXT(mali_block_names[instance->block]),
		       INT(instance->number), INT(import->recording), INT(row));
		word_minutes_add_rows(&store->word_minutes, store, instance->block, row, row);
		if (row == layout->count || instance[1].block != instance->block) {
			describe_counters(store, instance->block, first, row);
			if (first < row)
				word_minutes_add_rows(&store->word_minutes, store, instance->block,
						      first, row);
			first = row + 1;
		}
	}
}

/*
 * Finds or assigns the word that holds a term, which the caller has already seen to compile.
 * Returns 0 if the row of terms is full.
 */
static unsigned term_word(struct mali_store *store, const char *text)
{
	for (unsigned word = MALI_FIRST_NAMED_WORD; word < store->term_end; word++)
		if (!strcmp(store->term_texts[word], text))
			return word;
	if (store->term_end == MALI_WORDS)
		return 0;
	mali_term_compile(&store->terms[store->term_end], text, &store->layout, &store->names);
	store->term_texts[store->term_end] = text;
	return store->term_end++;
}

static const struct mali_formula *choose_formula(const struct mali_store *store,
						 const struct mali_metric *metric)
{
	for (size_t i = 0; i < MALI_MAX_FORMULAS; i++) {
		const struct mali_formula *formula = &metric->formulas[i];
		struct mali_term term;

		if (formula->architectures & store->layout.product->architecture &&
		    mali_term_compile(&term, formula->numerator, &store->layout, &store->names) &&
		    mali_term_compile(&term, formula->denominator, &store->layout, &store->names))
			return formula;
	}
	return NULL;
}

static bool describe_metrics(struct mali_store *store)
{
	struct import *import = store->tables->import;

	for (size_t i = 0; i < mali_metric_count; i++) {
		const struct mali_metric *definition = &mali_metrics[i];
		const struct mali_formula *formula = choose_formula(store, definition);
		struct mali_metric_state *metric = &store->metrics[i];

		if (!formula)
			continue;
		metric->numerator = term_word(store, formula->numerator);
		metric->denominator = term_word(store, formula->denominator);
		metric->divisor = strcmp(formula->denominator, "seconds") ? 1 : NS_PER_S;
		if (!metric->numerator || !metric->denominator)
			return false;
		db_run(import->db,
		       "INSERT INTO stored_mali_metrics (gpu, metric, recording, category, title, "
		       "unit, formula, verified, numerator_word, denominator_word, divisor) "
		       "VALUES (?, ?, ?, ?, ?, ?, printf('(%s) / (%s)', ?, ?), ?, ?, ?, ?)",
		       INT(store->gpu), TEXT(definition->name), INT(import->recording),
		       TEXT(definition->category), TEXT(definition->title), TEXT(definition->unit),
		       TEXT(formula->numerator), TEXT(formula->denominator),
		       INT(!formula->unverified), INT(metric->numerator), INT(metric->denominator),
		       REAL(metric->divisor));
	}
	return true;
}

static void close_minute(struct mali_store *store, size_t index)
{
	struct import *import = store->tables->import;
	struct mali_metric_state *metric = &store->metrics[index];
	struct mali_minute *minute = &metric->minute;

	if (minute->dt_ns)
		db_run_later(
			import->db,
			"INSERT INTO stored_mali_minutes (gpu, metric, t_ns, recording, dt_ns, "
			"numerator, denominator, peak) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			INT(store->gpu), TEXT(mali_metrics[index].name), INT(minute->t_ns),
			INT(import->recording), INT(minute->dt_ns), REAL(minute->numerator),
			REAL(minute->denominator / metric->divisor), REAL(minute->peak));
	minute->dt_ns = 0;
}

int mali_store_describe(struct mali_store *store, const struct mali_layout *layout)
{
	const struct mali_product *product = layout->product;
	struct import *import = store->tables->import;

	for (size_t i = 0; i < mali_metric_count; i++) {
		close_minute(store, i);
		store->metrics[i].numerator = 0;
	}
	store->gpu = store->tables->next_gpu++;
	store->layout = *layout;
	store->names = (struct mali_names){ 0 };
	store->term_end = MALI_FIRST_NAMED_WORD;
	db_run(import->db,
	       "INSERT INTO stored_mali_gpus (gpu, recording, device, model, architecture, "
	       "product_id, revision, shader_present, cores, slices, bytes_per_beat) "
	       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(store->gpu), INT(import->recording), TEXT(store->device), TEXT(layout->model),
	       TEXT(product ? mali_architecture_name(product->architecture) : NULL),
	       INT(layout->product_id), INT(layout->revision), INT(layout->shader_present),
	       INT(layout->cores), INT(layout->slices),
	       INT(layout->beat_bytes ? (int64_t)layout->beat_bytes : UNKNOWN));

	if (product && !(mali_names_load(&store->names, product) && describe_metrics(store))) {
		message("this build's table of counters or metrics for the %s is faulty",
			product->name);
		return -EINVAL;
	}
	describe_blocks(store);
	return 0;
}

/* Adds a row from MALI_WORDS values. Those that are UNKNOWN become NULL, which takes no room. */
static void add_row(struct mali_tables *tables, const int64_t *words)
{
	int64_t row[2 + STORED_WORDS] = { tables->next_block++, tables->import->recording };

	memcpy(row + 2, words + MALI_FIRST_NAMED_WORD, STORED_WORDS * sizeof(*words));
	rows_add(tables->blocks, row);
}

static void compute_terms(const struct mali_store *store, const struct mali_interval *interval,
			  int64_t *terms)
{
	int64_t inputs[MALI_INPUTS] = { 0 };

	for (size_t i = 0; i < store->layout.count; i++)
		for (unsigned word = 0; word < MALI_WORDS; word++)
			inputs[store->layout.instances[i].block * MALI_WORDS + word] +=
				interval->counts[i][word];
	inputs[MALI_INPUT_SPAN_NS] = interval->span_ns;
	inputs[MALI_INPUT_CLOCK_CYCLES] =
		isnan(interval->clock_cycles) ? -1 : llround(interval->clock_cycles);

	for (unsigned word = MALI_FIRST_NAMED_WORD; word < MALI_WORDS; word++)
		terms[word] = word < store->term_end ? mali_term_value(&store->terms[word], inputs)
						     : UNKNOWN;
}

static void add_to_sums(struct mali_store *store, size_t index, const struct step *step,
			double numerator, double denominator)
{
	struct mali_metric_state *metric = &store->metrics[index];
	struct mali_minute *minute = &metric->minute;

	if (minute->t_ns / NS_PER_MINUTE != step->t_ns / NS_PER_MINUTE)
		close_minute(store, index);
	if (!minute->dt_ns)
		*minute = (struct mali_minute){ .t_ns = step->t_ns, .peak = NAN };
	minute->dt_ns += step->dt_ns;
	minute->numerator += numerator;
	minute->denominator += denominator;
	if (denominator > 0)
		minute->peak = fmax(minute->peak, numerator * metric->divisor / denominator);
}

void mali_store_add(struct mali_store *store, const struct step *step,
		    const struct mali_interval *interval)
{
	struct mali_tables *tables = store->tables;
	int64_t terms[MALI_WORDS], words[MALI_WORDS];

	rows_add(tables->samples,
		 (int64_t[]){ store->gpu, step->t_ns, tables->import->recording, step->dt_ns,
			      interval->span_ns, tables->next_block });
	word_minutes_add(&store->word_minutes, tables->import, step, interval);
	compute_terms(store, interval, terms);
	add_row(tables, terms);
	for (size_t i = 0; i < store->layout.count; i++) {
		for (unsigned word = 0; word < MALI_WORDS; word++)
			words[word] =
				mali_store_shows(store, store->layout.instances[i].block, word)
					? interval->counts[i][word]
					: UNKNOWN;
		add_row(tables, words);
	}

	for (size_t i = 0; i < mali_metric_count; i++) {
		const struct mali_metric_state *metric = &store->metrics[i];

		if (metric->numerator && terms[metric->numerator] >= 0 &&
		    terms[metric->denominator] >= 0)
			add_to_sums(store, i, step, (double)terms[metric->numerator],
				    (double)terms[metric->denominator]);
	}
}

void mali_store_finish(struct mali_store *store)
{
	word_minutes_flush(&store->word_minutes, store->tables->import);
	for (size_t i = 0; i < mali_metric_count; i++)
		close_minute(store, i);
}
