/* JSON values. The caller writes the punctuation, and checks the file for errors at the end. */
#pragma once

#include "format/base/span.h"

#include <stdio.h>

/*
 * Writes any bytes as a JSON string that is also safe in a terminal. A byte that is not valid UTF-8
 * becomes the four characters \xNN.
 */
void json_span(FILE *file, struct span text);
/* These write null for NULL, UNKNOWN and NaN. */
void json_string(FILE *file, const char *text);
void json_int(FILE *file, int64_t number);
void json_real(FILE *file, double number);
