/* The forms in which diff gives a comparison. */
#pragma once

#include "analyze/gate/comparison.h"

/* Prints a table for each section and the conclusion, as text or, with --markdown, as Markdown. */
void comparison_show(const struct comparison *comparison, const struct outcome *outcome);
void comparison_print_json(const struct comparison *comparison, const struct outcome *outcome);
/* Adds a test case for each cost that was judged. */
void comparison_add_cases(const struct comparison *comparison, struct outcome *outcome);
