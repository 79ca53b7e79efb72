#include "format/gpu/process.h"

#include "format/record.h"

#include <errno.h>
#include <limits.h>

/* From Linux's include/linux/sched.h. */
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

/* As numbered in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_SESSION = 6,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START = 22,
};

int process_parse_stat(struct span text, struct process_stat *stat)
{
	struct span pid, fields[STAT_START + 1];
	struct process_stat parsed = { 0 };
	int64_t flags, ticks;
	const char *end;

	if (!span_cut(&text, '(', &pid))
		return -EINVAL;
	/* The name is not escaped, so only the last parenthesis is sure to close it. */
	end = memrchr(text.data, ')', text.size);
	if (!end)
		return -EINVAL;
	parsed.comm = (struct span){ text.data, (size_t)(end - text.data) };
	span_skip(&text, parsed.comm.size + 1);
	for (int i = STAT_STATE; i <= STAT_START; i++)
		if (!span_next_word(&text, &fields[i]))
			return -EINVAL;
	if (span_to_i64(pid, &parsed.pid) < 0 ||
	    span_to_i64(fields[STAT_PARENT], &parsed.parent) < 0 ||
	    span_to_i64(fields[STAT_SESSION], &parsed.session) < 0 ||
	    span_to_i64(fields[STAT_FLAGS], &flags) < 0 ||
	    span_to_i64(fields[STAT_THREADS], &parsed.threads) < 0 ||
	    span_to_i64(fields[STAT_START], &ticks) < 0 || ticks < 0 ||
	    ticks >= TIME_LIMIT_NS / PROCESS_TICK_NS)
		return -EINVAL;
	parsed.state = fields[STAT_STATE].data[0];
	parsed.kernel_thread = flags & PF_KTHREAD;
	parsed.forked_only = flags & PF_FORKNOEXEC;
	parsed.exiting = flags & PF_EXITING;
	parsed.start_ns = ticks * PROCESS_TICK_NS;
	*stat = parsed;
	return 0;
}

/* startcode to kstkeip, wchan, and start_data to env_end. */
static bool is_address(int field)
{
	return (field >= 26 && field <= 30) || field == 35 || (field >= 45 && field <= 51);
}

void process_stat_without_addresses(struct span text, struct buffer *out)
{
	const char *name_end = text.size ? memrchr(text.data, ')', text.size) : NULL;
	struct span rest = text, word;

	span_skip(&rest, name_end ? (size_t)(name_end + 1 - text.data) : 0);
	for (int field = STAT_STATE; span_next_word(&rest, &word); field++) {
		size_t before = (size_t)(word.data - text.data);

		if (!is_address(field))
			continue;
		buffer_add(out, text.data, before);
		buffer_add(out, "0", 1);
		span_skip(&text, before + word.size);
	}
	buffer_add(out, text.data, text.size);
}

struct span process_parse_comm(struct span text)
{
	span_eat_suffix(&text, "\n");
	return text;
}

bool process_is_broker(struct span comm)
{
	static const char *const brokers[] = { "systemd", "systemd-logind", "elogind",
					       "elogind-daemon", "seatd" };

	for (size_t i = 0; i < COUNT_OF(brokers); i++)
		if (span_is(comm, brokers[i]))
			return true;
	return false;
}

bool process_parse_path(struct span path, int *pid, struct span *rest)
{
	struct span digits;
	uint64_t number;

	if (!span_eat(&path, "/proc/") || !span_cut(&path, '/', &digits) ||
	    span_to_u64(digits, 10, &number) < 0 || number > INT_MAX)
		return false;
	*pid = (int)number;
	*rest = path;
	return true;
}
