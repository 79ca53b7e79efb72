#include "tests/unit/unit.h"

#include "format/base/decimal.h"
#include "format/base/escape.h"
#include "format/base/units.h"
#include "format/container/layout.h"
#include "format/ring.h"
#include "format/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static void numbers(void **state UNUSED)
{
	static const struct {
		const char *text;
		unsigned base;
		int result;
		uint64_t value;
	} cases[] = {
		{ "010", 0, 0, 10 },
		{ " 0x1F\n", 0, 0, 31 },
		{ "ff", 16, 0, 255 },
		{ "18446744073709551615", 10, 0, UINT64_MAX },
		{ "18446744073709551616", 10, -ERANGE, 7 },
		{ "0x10", 10, -EINVAL, 7 },
		{ "0x", 0, -EINVAL, 7 },
		{ "1 2", 10, -EINVAL, 7 },
		{ "-1", 10, -EINVAL, 7 },
		{ "", 10, -EINVAL, 7 },
	};
	int64_t negative = 0;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		uint64_t value = 7;

		assert_int_equal(span_to_u64(span_of(cases[i].text), cases[i].base, &value),
				 cases[i].result);
		assert_true(value == cases[i].value);
	}
	assert_int_equal(span_to_i64(span_of("-9223372036854775808"), &negative), 0);
	assert_true(negative == INT64_MIN);
	assert_int_equal(span_to_i64(span_of("9223372036854775808"), &negative), -ERANGE);
}

static void times_and_sizes(void **state UNUSED)
{
	static const struct {
		int (*parse)(struct span, int64_t *);
		const char *text;
		int64_t value; /* or the error */
	} cases[] = {
		{ units_parse_time, "2", 2000000000 },
		{ units_parse_time, "1.5s", 1500000000 },
		{ units_parse_time, " 100 MS ", 100000000 },
		{ units_parse_time, ".5h", 1800 * NS_PER_S },
		{ units_parse_time, "86399.999999999", 86399999999999 },
		{ units_parse_time, "1,5s", -EINVAL },
		{ units_parse_time, "s", -EINVAL },
		{ units_parse_time, "1e3", -EINVAL },
		{ units_parse_time, "9999999999h", -ERANGE },
		{ units_parse_size, "1.5M", 1572864 },
		{ units_parse_size, "3g", INT64_C(3) << 30 },
		{ units_parse_size, "5 T", -EINVAL },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		int64_t value = 0;
		int r = cases[i].parse(span_of(cases[i].text), &value);

		assert_true((r < 0 ? r : value) == cases[i].value);
	}
	assert_string_equal(units_exact_time(10 * NS_PER_S).text, "10s");
	assert_string_equal(units_exact_time(1000000010).text, "1.00000001s");
	assert_string_equal(units_time(999999999).text, "1 s");
	assert_string_equal(units_time(7500 * NS_PER_S).text, "2 h 05 min");
	assert_string_equal(units_size(1536).text, "1.50 KiB");
}

static void escapes(void **state UNUSED)
{
	static const char *const cases[][3] = {
		/* text, for a database, for a terminal */
		{ "naïve", "naïve", "naïve" },
		{ "a\033[2J\n", "a\033[2J\n", "a\\x1b[2J\\x0a" },
		{ "\xff\xc3", "\\xff\\xc3", "\\xff\\xc3" },
		{ "\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80",
		  "\\xc0\\xaf\\xed\\xa0\\x80" },
		{ "\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b" },
	};
	struct buffer out = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		buffer_clear(&out);
		escape_invalid(&out, span_of(cases[i][0]));
		assert_string_equal(out.data, cases[i][1]);
		buffer_clear(&out);
		escape_terminal(&out, span_of(cases[i][0]));
		assert_string_equal(out.data, cases[i][2]);
	}
	buffer_free(&out);
}

/* Adds and removes names at random, and compares the snapshot with an array of flags. */
static void snapshot_agrees_with_a_plain_array(void **state UNUSED)
{
	struct snapshot snapshot = { 0 };
	bool present[300] = { false };
	uint64_t seed = 1;
	char name[16];

	for (int turn = 0; turn < 5000; turn++) {
		unsigned key = next_random(&seed) % COUNT_OF(present);
		bool add = next_random(&seed) % 2;
		struct record record = { add ? RECORD_FILE : RECORD_GONE, name };
		const struct entry *entry = NULL;

		snprintf(name, sizeof(name), "/%03u", key);
		assert_int_equal(snapshot_apply(&snapshot, &record, NULL), present[key] != add);
		present[key] = add;
		for (unsigned i = 100; i < 200 && turn % 50 == 0; i++) {
			snprintf(name, sizeof(name), "/%03u", i);
			assert_int_equal(!!snapshot_get(&snapshot, name), present[i]);
			if (!present[i])
				continue;
			entry = snapshot_next(&snapshot, "/1", entry ? entry->name : NULL);
			assert_ptr_equal(entry, snapshot_get(&snapshot, name));
		}
		if (entry)
			assert_null(snapshot_next(&snapshot, "/1", entry->name));
	}
	snapshot_free(&snapshot);
}

static void checksum_is_crc32(void **state UNUSED)
{
	assert_int_equal(checksum(0, "123456789", 9), 0xcbf43926);
	assert_int_equal(checksum(checksum(0, "1234", 4), "56789", 5), 0xcbf43926);
}

static void ring_names(void **state UNUSED)
{
	uint64_t sequence = 0;

	assert_true(ring_name_parse(RING_SEGMENT, "ring-0000000042.pcrec", &sequence));
	assert_int_equal(sequence, 42);
	assert_false(ring_name_parse(RING_SEGMENT, "ring-42.pcrec", &sequence));
	assert_false(ring_name_parse(RING_SEGMENT, "ring-0000000042.pcrec.bak", &sequence));
	assert_false(ring_name_parse(RING_SEGMENT, "saved-0000000042.pcrec", &sequence));
}

static void decimals_are_those_of_printf(void **state UNUSED)
{
	for (uint64_t power = 1, digits = 1; digits <= DECIMAL_MAX_DIGITS; power *= 10, digits++) {
		const uint64_t values[] = { power - 1, power, UINT64_MAX / power };

		for (size_t i = 0; i < COUNT_OF(values); i++) {
			char ours[DECIMAL_MAX_DIGITS + 1] = "", theirs[sizeof(ours)];

			snprintf(theirs, sizeof(theirs), "%" PRIu64, values[i]);
			assert_string_equal(
				decimal_print_before(ours + DECIMAL_MAX_DIGITS, values[i]), theirs);
			assert_int_equal(decimal_length(values[i]), strlen(theirs));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers),
		cmocka_unit_test(times_and_sizes),
		cmocka_unit_test(decimals_are_those_of_printf),
		cmocka_unit_test(escapes),
		cmocka_unit_test(snapshot_agrees_with_a_plain_array),
		cmocka_unit_test(checksum_is_crc32),
		cmocka_unit_test(ring_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
