/* Writes text from outside so that it stays text in HTML, XML or Markdown. */
#pragma once

#include <stdio.h>

/* Safe in an element or a quoted attribute. */
void markup_text(FILE *file, const char *text);
/*
 * Writes a code span, in which a forge makes no link, mention or image. It is safe in a table's
 * cell too, since ` and | are written as \x60 and \x7c. An empty text gives nothing.
 */
void markdown_text(FILE *file, const char *text);
