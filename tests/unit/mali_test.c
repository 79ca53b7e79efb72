/* Checks the tables of Mali models, counters and metrics, and the parsers of terms and devfreq. */
#include "tests/unit/unit.h"

#include "format/mali/devfreq.h"
#include "format/mali/metrics.h"
#include "format/mali/term.h"

#include <stdio.h>

static bool load(unsigned id, struct mali_layout *layout, struct mali_names *names)
{
	char params[160];

	if (!mali_product(id) || mali_product(id)->id != id)
		return false;
	snprintf(params, sizeof(params),
		 "GPU_PROD_ID: %u\nSHADER_PRESENT: 3\nL2_PRESENT: 1\nMEM_FEATURES: 1\n"
		 "L2_FEATURES: 0x07120206\n",
		 id);
	assert_int_equal(mali_layout_parse(layout, span_of(params)), 0);
	assert_true(mali_names_load(names, layout->product));
	return true;
}

static void every_model_names_its_counters_and_no_name_twice(void **state UNUSED)
{
	struct mali_layout layout;
	struct mali_names names;
	unsigned models = 0;

	for (unsigned id = 0; id <= UINT16_MAX; id++) {
		unsigned named = 0;

		if (!load(id, &layout, &names))
			continue;
		models++;
		for (unsigned a = 0; a < MALI_BLOCKS * MALI_WORDS; a++) {
			struct span name = names.of[a / MALI_WORDS][a % MALI_WORDS];

			named += name.size > 0;
			for (unsigned b = 0; b < a && name.size; b++)
				assert_false(
					span_equal(name, names.of[b / MALI_WORDS][b % MALI_WORDS]));
		}
		assert_true(named >= 60);
	}
	assert_true(models >= 20);
}

static bool some_model_has(const struct mali_formula *formula)
{
	struct mali_layout layout;
	struct mali_names names;
	struct mali_term term;

	for (unsigned id = 0; id <= UINT16_MAX; id++)
		if (load(id, &layout, &names) &&
		    layout.product->architecture & formula->architectures &&
		    mali_term_compile(&term, formula->numerator, &layout, &names) &&
		    mali_term_compile(&term, formula->denominator, &layout, &names))
			return true;
	return false;
}

static void no_formula_is_misspelt(void **state UNUSED)
{
	for (size_t i = 0; i < mali_metric_count; i++)
		for (size_t k = 0; k < MALI_MAX_FORMULAS && mali_metrics[i].formulas[k].numerator;
		     k++)
			if (!some_model_has(&mali_metrics[i].formulas[k]))
				fail_msg("no GPU has formula %zu of %s", k, mali_metrics[i].name);
}

static void terms_compile_and_evaluate(void **state UNUSED)
{
	static const char *const bad[] = { "",
					   "cores",
					   "NO_SUCH",
					   "GPU_ACTIVE * GPU_ACTIVE",
					   "GPU_ACTIVE * warp_threads",
					   "GPU_ACTIVE + + JS0_JOBS" };
	int64_t inputs[MALI_INPUTS] = { [6] = 10, [8] = 7 };
	struct mali_layout layout;
	struct mali_names names;
	struct mali_term term;

	assert_true(load(0x860, &layout, &names));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(mali_term_compile(&term, bad[i], &layout, &names));
	assert_true(mali_term_compile(&term, "max(3 * GPU_ACTIVE, JS0_JOBS * cores + GPU_ACTIVE)",
				      &layout, &names));
	assert_int_equal(mali_term_value(&term, inputs), 30);
	inputs[8] = 11;
	assert_int_equal(mali_term_value(&term, inputs), 32);
	inputs[8] = INT64_MAX / 2;
	assert_true(mali_term_value(&term, inputs) < 0);
	inputs[8] = -1;
	assert_true(mali_term_value(&term, inputs) < 0);
}

static void trans_stat_as_the_kernel_prints_it(void **state UNUSED)
{
	struct mali_clock clock = mali_clock_parse(
		span_of("400000000\n"), span_of("     From  :   To\n"
						"           : 200000000 400000000   time(ms)\n"
						"  200000000:         0         2        30\n"
						"* 400000000:         1         0        12\n"
						"Total transition : 3\n"));

	assert_int_equal(clock.hz, 400000000);
	assert_int_equal(clock.ms, 42);
	assert_int_equal(clock.hz_ms, UINT64_C(10800000000));
}

/* After 12 days at one frequency, its time fills its column and touches the count before it. */
static void trans_stat_of_a_long_uptime(void **state UNUSED)
{
	struct mali_clock clock = mali_clock_parse(
		span_of(""), span_of("     From  :   To\n"
				     "           : 2000000001000000000   time(ms)\n"
				     "* 200000000:         0        711000000004\n"
				     " 1000000000:1234567890         020000000000\n"
				     "Total transition : 1234567961\n"));

	assert_int_equal(clock.ms, UINT64_C(21000000004));
	assert_int_equal(clock.hz_ms, UINT64_C(200000000) * UINT64_C(101000000004));
}

static void a_table_with_a_bad_row_is_not_used(void **state UNUSED)
{
	struct mali_clock clock = mali_clock_parse(
		span_of("5"), span_of("  200000000:         0         2        30\n"
				      "* 400000000:         1\n"));

	assert_int_equal(clock.hz, 5);
	assert_int_equal(clock.ms, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_model_names_its_counters_and_no_name_twice),
		cmocka_unit_test(no_formula_is_misspelt),
		cmocka_unit_test(terms_compile_and_evaluate),
		cmocka_unit_test(trans_stat_as_the_kernel_prints_it),
		cmocka_unit_test(trans_stat_of_a_long_uptime),
		cmocka_unit_test(a_table_with_a_bad_row_is_not_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
