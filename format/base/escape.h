/*
 * Makes text from a device safe to store or print. The escape functions append @text to @out, and
 * write each byte that is not allowed as \xNN.
 */
#pragma once

#include "format/base/buffer.h"

/* Decodes the character that @text starts with. Returns its length, or 0 if it is not UTF-8. */
size_t utf8_decode(struct span text, uint32_t *code_point);
/* How many of its first bytes are printable ASCII. Each of those is safe, and one column wide. */
size_t plain_ascii_size(struct span text);

/* Allows only valid UTF-8 without NUL, which is what a database column needs. */
void escape_invalid(struct buffer *out, struct span text);
/* Also escapes whatever moves the cursor, starts an escape sequence or reorders the line. */
void escape_terminal(struct buffer *out, struct span text);
