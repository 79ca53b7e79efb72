#include "analyze/input/pipe.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "format/container/scan.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define BLOCK_SIZE (64 << 10)
#define NOTE_EVERY_MS 1000

static volatile sig_atomic_t interrupts;
static bool is_outliving;
static struct sigaction usual_action;

static void count_interrupt(int number)
{
	if (++interrupts == 2)
		sigaction(number, &usual_action, NULL);
}

void pipe_outlive_interrupt(void)
{
	const struct sigaction action = { .sa_handler = count_interrupt, .sa_flags = SA_RESTART };

	if (is_outliving || sigaction(SIGINT, NULL, &usual_action) < 0 ||
	    usual_action.sa_handler == SIG_IGN)
		return;
	is_outliving = sigaction(SIGINT, &action, NULL) == 0;
}

void pipe_restore_interrupt(void)
{
	if (is_outliving)
		sigaction(SIGINT, &usual_action, NULL);
	is_outliving = false;
}

int pipe_copy_start(struct pipe_copy *copy, int from, const char *name)
{
	*copy = (struct pipe_copy){ from, output_scratch_descriptor(), name };
	return MIN(copy->to, 0);
}

/* A stream that is no recording is given up early, or /dev/zero would fill the disk. */
static void judge_block(struct pipe_copy *copy, struct span block)
{
	char head[FILE_HEAD_SIZE];

	if (copy->total < FILE_HEAD_SIZE) {
		ssize_t size = pread(copy->to, head, sizeof(head), 0);

		copy->type = file_type_of((struct span){ head, MAX(size, 0) });
	}
	copy->total += (int64_t)block.size;
	copy->has_chunk = copy->has_chunk || copy->type == FILE_RECORDING ||
			  memmem(block.data, block.size, CHUNK_MAGIC, CHUNK_MAGIC_SIZE);
	copy->ended =
		copy->type == FILE_FOREIGN || copy->type == FILE_DATABASE ||
		(copy->total >= FIRST_CHUNK_LIMIT && !copy->has_chunk && copy->type != FILE_TEXT);
}

/* Returns the number of bytes, which is 0 at the end, or -1 and errno. */
static ssize_t copy_block(struct pipe_copy *copy)
{
	static char block[BLOCK_SIZE];
	ssize_t size = read(copy->from, block, sizeof(block));

	for (ssize_t done = 0, written; done < size; done += written)
		if ((written = write(copy->to, block + done, size - done)) < 0)
			return -1;
	if (size > 0)
		judge_block(copy, (struct span){ block, size });
	else
		copy->ended = true;
	return size;
}

int pipe_copy_more(struct pipe_copy *copy, int64_t most, int quiet_ms)
{
	struct pollfd input = { copy->from, POLLIN };

	while (most > 0 && !(copy->ended |= interrupts > 1)) {
		int ready = poll(&input, 1, quiet_ms);
		ssize_t size = ready > 0 ? copy_block(copy) : ready;

		if (size < 0 && errno != EINTR) {
			copy->ended = true;
			return fail(-errno, "cannot take in %s: %s", copy->name, strerror(errno));
		}
		if (!ready)
			break;
		most -= MAX(size, 0);
	}
	return 0;
}

int pipe_copy_all(int from, const char *name)
{
	struct pipe_copy copy;
	int r = pipe_copy_start(&copy, from, name);

	if (r < 0)
		return r;
	pipe_outlive_interrupt();
	while (r >= 0 && !copy.ended) {
		r = pipe_copy_more(&copy, 1, NOTE_EVERY_MS);
		progress_note("waiting for the end of %s; Ctrl-C %sgives the answer so far", name,
			      interrupts ? "once more " : "");
	}
	progress_end();
	pipe_restore_interrupt();
	if (r < 0)
		close(copy.to);
	return r < 0 ? r : copy.to;
}
