#pragma once

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
/* The printf() arguments for a format such as "%lld sample%s": "1 sample", "2 samples". */
#define PLURAL_ARGS(count) (long long)(count), (count) == 1 ? "" : "s"
#define UNUSED __attribute__((unused))

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
