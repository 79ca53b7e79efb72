#include "format/system/proc.h"

#include "format/base/macros.h"

/* No real count comes near this, and a sum of a few stays in range. */
#define COUNT_LIMIT (INT64_C(1) << 56)

/* The columns of /proc/stat. The guests' times come next, but are part of the user's. */
enum cpu_column {
	CPU_IDLE = 3,
	CPU_IOWAIT = 4,
	CPU_COLUMNS = 8,
};

/* As numbered in proc(5). */
enum task_field {
	TASK_STATE = 3,
	TASK_USER = 14,
	TASK_SYSTEM = 15,
	TASK_THREADS = 20,
	TASK_START = 22,
	TASK_RSS = 24,
};

static int64_t parse_count(struct span word)
{
	int64_t count;

	return span_to_i64(word, &count) >= 0 && count >= 0 && count < COUNT_LIMIT ? count : -1;
}

int64_t proc_value(struct span text, const char *key)
{
	struct span line, word;

	while (span_next_line(&text, &line)) {
		if (!span_next_word(&line, &word) || !span_is(word, key))
			continue;
		while (span_next_word(&line, &word))
			if (span_eat(&word, "total=") || !memchr(word.data, '=', word.size))
				return parse_count(word);
	}
	return -1;
}

bool proc_parse_cpu(struct span text, struct cpu_ticks *ticks)
{
	struct cpu_ticks sum = { 0 };
	struct span line, word;
	int column = 0;

	if (!span_next_line(&text, &line) || !span_eat(&line, "cpu "))
		return false;
	for (; column < CPU_COLUMNS && span_next_word(&line, &word); column++) {
		int64_t count = parse_count(word);

		if (count < 0)
			return false;
		sum.all += count;
		sum.busy += column == CPU_IDLE || column == CPU_IOWAIT ? 0 : count;
	}
	if (column <= CPU_IDLE)
		return false;
	*ticks = sum;
	return true;
}

bool proc_parse_task(struct span text, struct task_usage *usage)
{
	struct span pid, fields[TASK_RSS + 1];
	struct task_usage parsed;
	const char *end;

	/* The name is not escaped, so only the last parenthesis is sure to close it. */
	if (!span_cut(&text, '(', &pid) || !(end = memrchr(text.data, ')', text.size)))
		return false;
	parsed.comm = (struct span){ text.data, (size_t)(end - text.data) };
	span_skip(&text, parsed.comm.size + 1);
	for (int i = TASK_STATE; i <= TASK_RSS; i++)
		if (!span_next_word(&text, &fields[i]))
			return false;
	parsed.user_ticks = parse_count(fields[TASK_USER]);
	parsed.system_ticks = parse_count(fields[TASK_SYSTEM]);
	parsed.threads = parse_count(fields[TASK_THREADS]);
	parsed.start_ticks = parse_count(fields[TASK_START]);
	parsed.rss_pages = parse_count(fields[TASK_RSS]);
	if (MIN(parsed.user_ticks, parsed.system_ticks) < 0 ||
	    MIN(parsed.threads, MIN(parsed.start_ticks, parsed.rss_pages)) < 0)
		return false;
	*usage = parsed;
	return true;
}
