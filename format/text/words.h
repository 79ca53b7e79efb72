/* Splits a line of the text form into words. The functions consume the front of @rest or @word. */
#pragma once

#include "format/base/span.h"

/* Takes the next word. Returns false at the end of the line, or where a comment starts. */
bool word_next(struct span *rest, struct span *word);
/* Like word_next(), but takes two words if together they make a time, as in "200 ms". */
bool word_next_time(struct span *rest, struct span *word);
/* Drops blanks, and says whether a quote follows. */
bool word_is_quoted(struct span *rest);
/* If it starts with @prefix in any letter case, drops that and returns true. */
bool word_eat(struct span *word, const char *prefix);
/* Whether @word is @prefix and then a number below @limit, such as "kind200". */
bool word_is_numbered(struct span word, const char *prefix, unsigned limit, unsigned *number);
