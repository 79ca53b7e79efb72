/*
 * Prints nested JSON. Objects and arrays have a line for each member, except that a flat
 * one takes one line with all that is in it. @key is NULL in an array, and is not escaped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Starts as { 0 }. */
struct json_writer {
	int depth;
	int flat; /* how many of the open brackets are within one line */
	bool empty;
	FILE *file; /* NULL for stdout */
};

void json_begin(struct json_writer *out, const char *key, char bracket, bool flat);
void json_end(struct json_writer *out, char bracket);
/* Starts a member whose value the caller prints. */
void json_member(struct json_writer *out, const char *key);

/* These print null for an empty or NULL text, UNKNOWN and NaN. */
void json_put_string(struct json_writer *out, const char *key, const char *text);
void json_put_int(struct json_writer *out, const char *key, int64_t number);
void json_put_real(struct json_writer *out, const char *key, double number);
void json_put_bool(struct json_writer *out, const char *key, bool value);
