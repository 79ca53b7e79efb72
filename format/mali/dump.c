#include "format/mali/dump.h"

#include "format/base/bytes.h"
#include "format/base/macros.h"

#include <errno.h>

#define ENABLE_MASK_WORD 2
#define WORDS_PER_ENABLE_BIT 4

/*
 * Two equal dumps are normal on an idle GPU, which may count the same few events each time. They
 * are taken for a stale copy only if some count reaches this, as a working GPU never repeats.
 */
#define WORK_COUNT 100000

int64_t mali_word(const char *block, unsigned index)
{
	uint32_t enabled = load_le32(block + ENABLE_MASK_WORD * sizeof(uint32_t));
	uint32_t count = load_le32(block + index * sizeof(uint32_t));

	if (!(enabled >> index / WORDS_PER_ENABLE_BIT & 1))
		return MALI_DISABLED;
	return count == UINT32_MAX ? MALI_SATURATED : (int64_t)count;
}

bool mali_dump_repeats(struct span dump, struct span before)
{
	if (!span_equal(dump, before))
		return false;
	for (; dump.size >= MALI_BLOCK_BYTES; span_skip(&dump, MALI_BLOCK_BYTES))
		for (unsigned index = MALI_HEADER_WORDS; index < MALI_WORDS; index++)
			if (mali_word(dump.data, index) >= WORK_COUNT)
				return true;
	return false;
}

#define RESUMES "; counting resumes by itself"
#define RESET "the GPU was reset, as after a job that hangs (see dmesg)" RESUMES

static const struct {
	unsigned error;
	struct mali_fault fault;
} faults[] = {
	{ ENOSYS,
	  { "locked", "Panfrost's counter ioctls are locked; record as root with "
		      "--enable-profiling, or boot with panfrost.unstable_ioctls=1" } },
	{ EPERM,
	  { "locked", "only root can see whether Panfrost's counter ioctls are unlocked; record "
		      "as root with --enable-profiling, or name the source to try: -s gpu,mali" } },
	{ EACCES,
	  { "permission", "no permission to open its render node; join the group that owns it "
			  "(often 'render'), or record as root" } },
	{ ENOENT,
	  { "no_node", "its render node is missing from /dev/dri; in a container, pass the "
		       "device in" } },
	{ EBUSY,
	  { "busy", "the counters are busy: a GPU has one set, and another program holds it; "
		    "stop that recorder or profiler" } },
	{ ETIMEDOUT,
	  { "timeout", "the GPU did not answer within 1 s, as after a fault or a reset (see "
		       "dmesg); if this lasts, let the GPU idle so that it restarts" } },
	{ EIO, { "reset", RESET } },
	{ EAGAIN, { "reset", RESET } },
	{ ESTALE,
	  { "repeated",
	    "the GPU gave the same dump twice, as after a reset (see dmesg)" RESUMES } },
	{ ESTRPIPE, { "suspend", "the machine was suspended, which stops the counters" RESUMES } },
	{ EINTR, { "interrupted", "a signal interrupted a dump, which loses it" RESUMES } },
	{ ENODEV,
	  { "removed", "the GPU went away; counting resumes if its driver is bound again" } },
};

struct mali_fault mali_fault(uint64_t error)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (faults[i].error == error)
			return faults[i].fault;
	return (struct mali_fault){ "error", NULL };
}
