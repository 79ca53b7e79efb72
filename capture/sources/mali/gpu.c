#include "capture/sources/mali/gpu.h"

#include "capture/core/message.h"
#include "capture/sources/mali/panfrost.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define UNSTABLE_IOCTLS "/sys/module/panfrost/parameters/unstable_ioctls"
#define SUSPEND_STATS "/sys/power/suspend_stats/"
#define SMALL_SIZE 32
/* Long enough for an idle GPU to power down, which is what clears a fault. */
#define RETRY_NS NS_PER_S
#define UNWRITTEN '\xa5'

struct record_name {
	char text[NAME_MAX + 64];
};

static struct record_name record_name(const struct mali_gpu *gpu, const char *suffix)
{
	struct record_name name;

	snprintf(name.text, sizeof(name.text), "%s%s", gpu->name, suffix);
	return name;
}

const char *mali_advice(int error)
{
	const char *advice = mali_fault(-error).advice;

	return advice ? advice : strerror(-error);
}

struct mali_gpu *mali_gpu_new(const char *name, int root_fd)
{
	struct mali_gpu *gpu = calloc(1, sizeof(*gpu));

	if (!gpu)
		return NULL;
	gpu->fd = -1;
	gpu->dump = malloc(PANFROST_DUMP_CAPACITY);
	if (!gpu->dump) {
		free(gpu);
		return NULL;
	}
	span_copy(span_of(name), gpu->name, sizeof(gpu->name));
	gpu->root_fd = root_fd;
	return gpu;
}

/*
 * When Panfrost is unbound, it frees the device although files are still open on it (Linux 6.12
 * does not call drm_dev_unplug()). Any call on such a file may then crash the kernel. Checking the
 * node's name is enough, since its number is not reused while we have it open.
 */
static bool is_unbound(const struct mali_gpu *gpu)
{
	char path[64];

	snprintf(path, sizeof(path), "sys/class/drm/%s", gpu->node);
	return faccessat(gpu->root_fd, path, F_OK, 0) < 0 && errno == ENOENT;
}

static void release(struct mali_gpu *gpu)
{
	/*
	 * Even close() can crash an unbound driver. Leave it to our exit, when the recording is
	 * safe.
	 */
	if (gpu->fd >= 0 && !is_unbound(gpu))
		close(gpu->fd);
	gpu->fd = -1;
	gpu->counting = false;
}

void mali_gpu_free(struct mali_gpu *gpu)
{
	if (!gpu)
		return;
	release(gpu);
	buffer_free(&gpu->previous);
	free(gpu->dump);
	free(gpu);
}

/* The text of a small file, held in @text; empty if it cannot be read. */
static struct span read_small(const struct source *source, const char *path, char text[SMALL_SIZE])
{
	int fd = source_open(source, O_RDONLY, "%s", path);
	ssize_t size = fd < 0 ? 0 : read(fd, text, SMALL_SIZE);

	if (fd >= 0)
		close(fd);
	return (struct span){ text, MAX(size, 0) };
}

/*
 * Opening the node can wake the GPU. So unless the user asked for this source, we open it only if
 * sysfs shows that the counters are unlocked.
 */
static int check_unlocked(const struct source *source)
{
	char text[SMALL_SIZE];

	if (source->required)
		return 0;
	if (!read_small(source, UNSTABLE_IOCTLS, text).size)
		return -EPERM;
	return text[0] == 'Y' || text[0] == '1' ? 0 : -ENOSYS;
}

/*
 * Some suspends reset the GPU but do not show in the clocks: those that fail half way, and
 * suspend-to-idle on a board whose processors have no idle state for it.
 */
static uint64_t count_suspends(const struct source *source)
{
	static const char *const paths[] = { SUSPEND_STATS "success", SUSPEND_STATS "fail" };
	uint64_t sum = 0, count;
	char text[SMALL_SIZE];

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (span_to_u64(read_small(source, paths[i], text), 10, &count) == 0)
			sum += count;
	return sum;
}

static int open_node(struct mali_gpu *gpu, struct source *source)
{
	struct buffer params = { 0 };
	int r = is_unbound(gpu) ? -ENODEV : check_unlocked(source);

	if (r < 0)
		return r;
	r = source_open(source, O_RDWR | O_NOCTTY, "/dev/dri/%s", gpu->node);
	if (r < 0)
		return r == -EPERM ? -EACCES : r; /* a device cgroup refuses with EPERM */
	gpu->fd = r;
	r = panfrost_check(gpu->fd);
	if (r < 0)
		return r;

	panfrost_params(gpu->fd, &params);
	if (params.failed)
		r = -ENOMEM;
	else
		source_update(source, RECORD_NOTE, record_name(gpu, MALI_PARAMS_NOTE).text,
			      buffer_span(&params));
	buffer_free(&params);
	return r;
}

int mali_gpu_start(struct mali_gpu *gpu, struct source *source)
{
	int r = open_node(gpu, source);

	if (r < 0)
		return r;
	if (source->options->list)
		return panfrost_probe(gpu->fd);
	/*
	 * The dump ioctl neither takes nor returns a length. We fill the buffer with a pattern, and
	 * see how much of it the first dump overwrites.
	 */
	memset(gpu->dump, UNWRITTEN, PANFROST_DUMP_CAPACITY);
	gpu->dump_size = 0;
	buffer_clear(&gpu->previous);
	gpu->suspends = count_suspends(source);

	r = panfrost_enable(gpu->fd);
	gpu->last_dump_ns = now_ns();
	gpu->counting = r == 0;
	return r;
}

void mali_gpu_fail(struct mali_gpu *gpu, struct source *source, int error)
{
	/* After a reset, only a new open file gets working counters. */
	release(gpu);
	gpu->retry_ns = now_ns() + RETRY_NS;
	gpu->fault = error;
	if (source_error(source, record_name(gpu, MALI_ERROR).text, error))
		message("mali: not counting on %s: %s", gpu->name, mali_advice(error));
}

static void record_span(struct mali_gpu *gpu, struct source *source, uint64_t *span)
{
	span[MALI_SPAN_FROM_NS] = gpu->last_dump_ns;
	gpu->last_dump_ns = span[MALI_SPAN_TO_NS];
	source_put_words(source, RECORD_COUNTS, record_name(gpu, MALI_SPAN).text, span,
			 MALI_SPAN_WORDS);
}

static void restart(struct mali_gpu *gpu, struct source *source)
{
	int r = mali_gpu_start(gpu, source);
	uint64_t span[MALI_SPAN_WORDS] = { [MALI_SPAN_TO_NS] = gpu->last_dump_ns };

	if (r < 0)
		mali_gpu_fail(gpu, source, r);
	else
		record_span(gpu, source, span);
}

static size_t written_size(const char *dump)
{
	size_t size = PANFROST_DUMP_CAPACITY;

	while (size && dump[size - 1] == UNWRITTEN)
		size--;
	return (size + MALI_BLOCK_BYTES - 1) / MALI_BLOCK_BYTES * MALI_BLOCK_BYTES;
}

/* Returns a negative errno if the counters have to be enabled again, on a new open file. */
static int record_dump(struct mali_gpu *gpu, struct source *source)
{
	uint64_t span[MALI_SPAN_WORDS];
	struct span dump;
	int r;

	if (source->resumed || count_suspends(source) != gpu->suspends)
		return -ESTRPIPE;
	/*
	 * Check this last, since an unbind between the check and the ioctl can still crash the
	 * kernel.
	 */
	if (is_unbound(gpu))
		return -ENODEV;
	r = panfrost_dump(gpu->fd, gpu->dump, span);
	/* Count again after a failure: the kernel thaws us before it counts the suspend. */
	if (r < 0)
		return count_suspends(source) == gpu->suspends ? r : -ESTRPIPE;
	if (!gpu->dump_size)
		gpu->dump_size = written_size(gpu->dump);
	dump = (struct span){ gpu->dump, gpu->dump_size };
	source_put(source, RECORD_DUMP, record_name(gpu, MALI_DUMP).text, dump);
	record_span(gpu, source, span);

	if (span[MALI_SPAN_STATE] & (MALI_STATE_DEAD | MALI_STATE_RESET))
		return -EIO;
	if (mali_dump_repeats(dump, buffer_span(&gpu->previous)))
		return -ESTALE;
	return buffer_set(&gpu->previous, dump);
}

int mali_gpu_sample(struct mali_gpu *gpu, struct source *source)
{
	if (gpu->counting) {
		int r = record_dump(gpu, source);

		if (r == -ENOMEM)
			return r;
		if (r < 0) {
			mali_gpu_fail(gpu, source, r);
			/*
			 * Restart at once if a dump has worked since the last start. So a second
			 * fault in a row waits for RETRY_NS.
			 */
			if (gpu->dump_size)
				gpu->retry_ns = 0;
		} else if (gpu->fault) {
			gpu->fault = 0;
			source_gone(source, record_name(gpu, MALI_ERROR).text);
			message("mali: counting on %s", gpu->name);
		}
	}
	if (!gpu->counting && !source->last && now_ns() >= gpu->retry_ns)
		restart(gpu, source);
	if (gpu->counting) {
		source_describe(source, MALI_CUR_FREQ, gpu->name);
		source_describe(source, MALI_TRANS_STAT, gpu->name);
	}
	return 0;
}

void mali_gpu_forget(struct mali_gpu *gpu, struct source *source)
{
	struct record_name clock;

	snprintf(clock.text, sizeof(clock.text), MALI_DEVFREQ, gpu->name);
	source_gone_below(source, clock.text);
	source_gone_below(source, record_name(gpu, "/").text);
}
