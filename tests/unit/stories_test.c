#include "analyze/report/stories.h"
#include "tests/unit/unit.h"

static void add(struct report *report, const char *rule, enum severity severity, int64_t t_s,
		int64_t dt_s, const char *causes)
{
	*APPEND(report->findings) = (struct finding){ .rule = rule,
						      .severity = severity,
						      .t_ns = t_s * NS_PER_S,
						      .dt_ns = dt_s * NS_PER_S,
						      .causes = causes };
}

/* Checks the order of the rules' names, in which a + stands before each finding that follows. */
static void assert_told(struct report *report, const char *expected)
{
	struct buffer told = { 0 };

	stories_arrange(report);
	for (size_t i = 0; i < report->findings.count; i++)
		buffer_printf(&told, "%s%s ", report->findings.items[i].follows ? "+" : "",
			      report->findings.items[i].rule);
	assert_string_equal(buffer_text(&told), expected);
	buffer_free(&told);
	report_free(report);
}

static void test_a_cause_and_its_effects_stay_together_in_order_of_time(void **state UNUSED)
{
	struct report report = { 0 };

	add(&report, "kill", SEVERITY_FAULT, 610, 0, "leak exhausted");
	add(&report, "unmeasured", SEVERITY_UNKNOWN, 0, 700, NULL);
	add(&report, "link", SEVERITY_FAULT, 300, 0, NULL);
	add(&report, "saturated", SEVERITY_LIMIT, 5, 20, NULL);
	add(&report, "exhausted", SEVERITY_FAULT, 590, 20, "leak");
	add(&report, "leak", SEVERITY_LIMIT, 100, 500, NULL);
	assert_told(&report, "leak +exhausted +kill link saturated unmeasured ");
}

static void test_a_finding_long_after_a_possible_cause_is_a_story_of_its_own(void **state UNUSED)
{
	struct report report = { 0 };

	add(&report, "leak", SEVERITY_FAULT, 0, 100, NULL);
	add(&report, "kill", SEVERITY_FAULT, 161, 0, "leak");
	assert_told(&report, "leak kill ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_cause_and_its_effects_stay_together_in_order_of_time),
		cmocka_unit_test(test_a_finding_long_after_a_possible_cause_is_a_story_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
