/* A dump is one read of all of a Mali GPU's counters. This decodes it and its companion records. */
#pragma once

#include "format/mali/models.h"

/* A device's records are named DEVICE and one of these. docs/mali.md describes them. */
#define MALI_PARAMS_NOTE "/params"
#define MALI_SPAN "/span"
#define MALI_DUMP "/dump"
#define MALI_ERROR "/error"
#define MALI_DEVFREQ "/sys/class/devfreq/%s/"
#define MALI_CUR_FREQ MALI_DEVFREQ "cur_freq"
#define MALI_TRANS_STAT MALI_DEVFREQ "trans_stat"

/*
 * The words of the span record, which says what time a dump covers. When the counters are enabled,
 * the recorder writes a span record with FROM = TO and no dump.
 */
enum mali_span_word {
	MALI_SPAN_FROM_NS, /* CLOCK_BOOTTIME of the dump before, or of enabling */
	MALI_SPAN_TO_NS,   /* when this ioctl began */
	MALI_SPAN_TOOK_NS,
	MALI_SPAN_SLEEPS, /* how often the thread slept or was stopped in it */
	MALI_SPAN_STATE,  /* enum mali_state; always 0 before driver 1.7 */
	MALI_SPAN_WORDS,
};

enum mali_state {
	MALI_STATE_DEAD = 1,
	MALI_STATE_RESET = 2,
};

/* mali_word() returns one of these for a counter that is full, or that is not enabled. */
enum {
	MALI_SATURATED = -1,
	MALI_DISABLED = -2,
};

/* The count in word @index of the block at @block. */
int64_t mali_word(const char *block, unsigned index);

/* Whether @dump is a stale copy of the dump before it, which a GPU may return after a reset. */
bool mali_dump_repeats(struct span dump, struct span before);

/* Why nothing is counted, by the errno of a device's error record. */
struct mali_fault {
	const char *kind;
	const char *advice; /* the cause and the fix; NULL if strerror() says all we know */
};

struct mali_fault mali_fault(uint64_t error);
