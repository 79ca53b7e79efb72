/* Times and sizes as people type and read them. */
#pragma once

#include "format/base/span.h"

/*
 * Parses a time such as "1.5s", "100 ms" or "2" (seconds). The other units are ns, us, m, h and d.
 * No floating point is used, so the result is exact. Returns 0, -EINVAL or -ERANGE.
 */
int units_parse_time(struct span text, int64_t *ns);
/* The same for a size such as "64M", "1.5 GiB" or "4096". All units are powers of 1024. */
int units_parse_size(struct span text, int64_t *bytes);

/* A short text. It is returned by value, so units_time(ns).text can be an argument of printf(). */
struct label {
	char text[40];
};

/* Rounded for a person: "850 ms", "12.3 s", "2 h 05 min"; "1.50 MiB". */
struct label units_time(int64_t ns);
struct label units_size(double bytes);
/* Seconds without rounding, such as "1.25s". units_parse_time() reads back the same value. */
struct label units_exact_time(int64_t ns);
