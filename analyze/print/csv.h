#pragma once

#include "format/base/buffer.h"

/*
 * Appends @text as one CSV field. Control characters are escaped, and text that a spreadsheet would
 * run as a formula gets a ' before it.
 */
void csv_add_text(struct buffer *line, struct span text);
