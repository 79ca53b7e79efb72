/* Numbers and widths that are the same in every locale. */
#pragma once

#include "format/base/units.h"

/* Formats a number with just enough digits to read back exactly: "0.25", "3", "1e-07". */
struct label real_text(double number);
/* The columns that UTF-8 @text takes in a terminal. */
size_t text_width(struct span text);
/* Removes from @text, and returns, as many characters as fit in @width. */
struct span text_take_start(struct span *text, size_t width);
/* Where to end a line that starts @text: at a blank, but not between a number and its unit. */
size_t text_line_size(struct span text, size_t width);
