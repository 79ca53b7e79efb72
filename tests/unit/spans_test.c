#include "analyze/base/output.h"
#include "analyze/input/database.h"
#include "format/container/writer.h"
#include "format/text/pack.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

static void a_set_joins_spans_that_touch_and_splits_one_that_loses_its_middle(void **state UNUSED)
{
	const struct time_span expected[] = { { 0, 12 }, { 15, 30 }, { 40, 50 } };
	struct time_set set = { 0 };

	time_set_add(&set, (struct time_span){ 40, 50 });
	time_set_add(&set, (struct time_span){ 0, 10 });
	time_set_add(&set, (struct time_span){ 20, 30 });
	time_set_add(&set, (struct time_span){ 10, 20 });
	time_set_remove(&set, (struct time_span){ 12, 15 });
	assert_int_equal(set.count, COUNT_OF(expected));
	assert_memory_equal(set.items, expected, sizeof(expected));
	assert_true(time_set_covers(&set, (struct time_span){ 15, 30 }));
	assert_false(time_set_covers(&set, (struct time_span){ 10, 20 }));
	free(set.items);
}

/* One client that works for t ms in the second that starts at t s. */
static struct reader *read_five_minutes(void)
{
	FILE *text = output_scratch(), *packed = output_scratch();
	struct reader *reader = reader_new();
	struct error error;

	for (int t = 0; t <= 300; t++)
		fprintf(text,
			"@sample %ds\n@fdinfo 42 game\ndrm-driver: i915\ndrm-client-id: 1\n"
			"drm-engine-render: %d000000 ns\n",
			t, 1000 + t * (t - 1) / 2);
	rewind(text);
	assert_true(text_pack(text, writer_to_file, packed, &error) >= 0);
	fflush(packed);
	assert_true(reader_add(reader, dup(fileno(packed)), "five minutes", &error) > 0);
	fclose(text);
	fclose(packed);
	return reader;
}

static void one_reader_gives_a_database_for_each_span(void **state UNUSED)
{
	struct import_job job = { read_five_minutes() };

	for (int64_t t = 200; t >= 0; t -= 100) {
		struct time_span span = { t * NS_PER_S, (t + 2) * NS_PER_S };
		struct db db;

		assert_int_equal(database_of_span(&db, &job, reader_run(job.reader, 0), span), 1);
		assert_int_equal(db_int(&db, "SELECT busy_ns FROM gpu_totals"),
				 (2 * t + 1) * NS_PER_MS);
		db_close(&db);
	}
	reader_free(job.reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_set_joins_spans_that_touch_and_splits_one_that_loses_its_middle),
		cmocka_unit_test(one_reader_gives_a_database_for_each_span),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
