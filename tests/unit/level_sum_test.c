#include "analyze/sources/gpu/level_sum.h"
#include "tests/unit/unit.h"

#define TIMES 40

/* Each time starts as -1, which stands for a time in which no level holds. */
static void note_sum(void *arg, struct level sum)
{
	double *sums = arg;

	for (int64_t t = sum.from_ns; t < sum.to_ns; t++) {
		assert_true(sums[t] == -1);
		sums[t] = sum.value;
	}
}

static void each_time_gets_the_sum_of_the_levels_that_hold_in_it(void **state UNUSED)
{
	for (unsigned seed = 0; seed < 200; seed++) {
		double sums[TIMES], expected[TIMES];
		struct level_sum sum = { note_sum, sums };
		uint64_t random = seed;

		for (int t = 0; t < TIMES; t++)
			sums[t] = expected[t] = -1;
		for (int to = TIMES; to > 0; to -= (int)(next_random(&random) % 4)) {
			int length = (int)(next_random(&random) % 8);
			struct level level = { MAX(to - length, 0), to,
					       (double)(next_random(&random) % 5) };

			assert_true(level_sum_add(&sum, level));
			for (int64_t t = level.from_ns; t < to; t++)
				expected[t] = MAX(expected[t], 0) + level.value;
		}
		level_sum_finish(&sum);
		assert_memory_equal(sums, expected, sizeof(sums));
	}
}

static void a_level_that_ends_too_late_is_refused(void **state UNUSED)
{
	double sums[] = { -1, -1, -1 }, expected[] = { 5, 5, -1 };
	struct level_sum sum = { note_sum, sums };

	assert_true(level_sum_add(&sum, (struct level){ 0, 2, 5 }));
	assert_false(level_sum_add(&sum, (struct level){ 1, 3, 7 }));
	level_sum_finish(&sum);
	assert_memory_equal(sums, expected, sizeof(sums));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_time_gets_the_sum_of_the_levels_that_hold_in_it),
		cmocka_unit_test(a_level_that_ends_too_late_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
