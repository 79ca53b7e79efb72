#include "analyze/print/json_writer.h"

#include "analyze/print/json.h"

#include <math.h>

void json_member(struct json_writer *out, const char *key)
{
	if (out->depth && !out->empty)
		putchar(',');
	if (out->flat)
		fputs(out->empty ? "" : " ", stdout);
	else if (out->depth)
		printf("\n%*s", 2 * out->depth, "");
	out->empty = false;
	if (key)
		printf("\"%s\": ", key);
}

void json_begin(struct json_writer *out, const char *key, char bracket, bool flat)
{
	json_member(out, key);
	putchar(bracket);
	out->depth++;
	out->flat += flat || out->flat;
	out->empty = true;
}

void json_end(struct json_writer *out, char bracket)
{
	out->depth--;
	if (out->flat)
		out->flat--;
	else if (!out->empty)
		printf("\n%*s", 2 * out->depth, "");
	putchar(bracket);
	if (!out->depth)
		putchar('\n');
	out->empty = false;
}

void json_put_string(struct json_writer *out, const char *key, const char *text)
{
	json_member(out, key);
	json_string(stdout, text && *text ? text : NULL);
}

void json_put_int(struct json_writer *out, const char *key, int64_t number)
{
	json_member(out, key);
	json_int(stdout, number);
}

void json_put_real(struct json_writer *out, const char *key, double number)
{
	json_member(out, key);
	if (number == floor(number) && fabs(number) < 1e18)
		json_int(stdout, (int64_t)number);
	else
		json_real(stdout, number);
}

void json_put_bool(struct json_writer *out, const char *key, bool value)
{
	json_member(out, key);
	fputs(value ? "true" : "false", stdout);
}
