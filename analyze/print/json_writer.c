#include "analyze/print/json_writer.h"

#include "analyze/print/json.h"

#include <math.h>

static FILE *file_of(const struct json_writer *out)
{
	return out->file ?: stdout;
}

void json_member(struct json_writer *out, const char *key)
{
	if (out->depth && !out->empty)
		putc(',', file_of(out));
	if (out->flat)
		fputs(out->empty ? "" : " ", file_of(out));
	else if (out->depth)
		fprintf(file_of(out), "\n%*s", 2 * out->depth, "");
	out->empty = false;
	if (key)
		fprintf(file_of(out), "\"%s\": ", key);
}

void json_begin(struct json_writer *out, const char *key, char bracket, bool flat)
{
	json_member(out, key);
	putc(bracket, file_of(out));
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
		fprintf(file_of(out), "\n%*s", 2 * out->depth, "");
	putc(bracket, file_of(out));
	if (!out->depth)
		putc('\n', file_of(out));
	out->empty = false;
}

void json_put_string(struct json_writer *out, const char *key, const char *text)
{
	json_member(out, key);
	json_string(file_of(out), text && *text ? text : NULL);
}

void json_put_int(struct json_writer *out, const char *key, int64_t number)
{
	json_member(out, key);
	json_int(file_of(out), number);
}

void json_put_real(struct json_writer *out, const char *key, double number)
{
	json_member(out, key);
	if (number == floor(number) && fabs(number) < 1e18)
		json_int(file_of(out), (int64_t)number);
	else
		json_real(file_of(out), number);
}

void json_put_bool(struct json_writer *out, const char *key, bool value)
{
	json_member(out, key);
	fputs(value ? "true" : "false", file_of(out));
}
