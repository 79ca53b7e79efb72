/*
 * A *knob* is a sysfs file that --enable-profiling sets, and restores at exit.
 *
 * Several recorders may run at once, and the last to exit must restore the value that the first one
 * found. They share that value through byte-range locks on the knob's own file, since the kernel
 * drops a lock however its process ends. Each recorder write-locks one byte, its *seat*, whose
 * offset encodes the value to restore.
 *
 * For example, recorder A finds 0, locks byte 1024 and writes 1. Recorder B finds 1, but sees A's
 * lock, learns from its offset that the original was 0, and locks byte 1025. A exits, sees B's lock
 * and leaves the knob alone. B exits, sees no other lock and writes 0.
 */
#include "capture/sources/mali/profiling.h"

#include "capture/core/message.h"
#include "format/gpu/driver_quirks.h"
#include "format/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MAX_KNOBS 16
#define MAX_VALUE 255
/* Byte 0 serves as a mutex. The seats for the value V are this many bytes from SEATS * (V + 1). */
#define SEATS 1024
#define MUTEX_TRIES 1000

#define DRIVERS "/sys/bus/platform/drivers"

/* A knob is touched only if its driver has a device. */
static const struct knob_type {
	const char *driver;
	const char *file; /* in each device's folder, unless it starts with '/' */
	bool counters;	  /* only the mali source needs it */
	const char *effect;
	const char *absence; /* what to tell the user if the file does not exist */
} knob_types[] = {
	{ "panfrost", "profiling", false, "the driver times every job",
	  "Panfrost has it from Linux 6.10; until then, busy time per process may be unknown" },
	{ "panthor", "profiling", false, "the driver times every job",
	  "this Panthor is too old to tell busy time per process" },
	{ "panfrost", "/sys/module/panfrost/parameters/unstable_ioctls", true,
	  "any user of the GPU can read its counters, and the kernel is tainted until it reboots",
	  "the counters may stay locked" },
};

static struct knob {
	int fd;
	char original[8];
} knobs[MAX_KNOBS];
static atomic_uint knob_count;

static unsigned bits_to_set(const struct knob_type *type)
{
	return type->counters ? 1 : driver_quirks_find(span_of(type->driver))->profiling_value;
}

static int lock_bytes(int fd, short type, off_t start, off_t size)
{
	struct flock lock = { .l_type = type, .l_start = start, .l_len = size };

	return fcntl(fd, F_OFD_SETLK, &lock);
}

/* Any user who can read the knob can block us with a read lock, so we give up after a second. */
static void lock_mutex(int fd)
{
	for (int try = 0; try < MUTEX_TRIES && lock_bytes(fd, F_WRLCK, 0, 1) < 0; try++)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
}

/* The value that another recorder means to restore, or -1 if there is none. */
static int others_original(int fd)
{
	/*
	 * Testing for a read lock finds only write locks, and only a user who may set the knob can
	 * hold one of those. So no other user can choose the value that we restore.
	 */
	struct flock lock = { .l_type = F_RDLCK,
			      .l_start = SEATS,
			      .l_len = SEATS * (MAX_VALUE + 1) };

	if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return -1;
	return (int)(lock.l_start / SEATS) - 1;
}

static void claim_seat(int fd, int original)
{
	for (int seat = 0; seat < SEATS; seat++)
		if (lock_bytes(fd, F_WRLCK, SEATS * (original + 1) + seat, 1) == 0)
			return;
}

/* Returns the knob's value, or a negative errno. Sets @letters if it is written as Y or N. */
static int read_knob(int fd, bool *letters)
{
	char text[16];
	ssize_t size = pread(fd, text, sizeof(text), 0);
	uint64_t value;

	if (size < 0)
		return -errno;
	*letters = size && (text[0] == 'Y' || text[0] == 'N');
	if (*letters)
		return text[0] == 'Y';
	if (span_to_u64((struct span){ text, size }, 0, &value) < 0 || value > MAX_VALUE)
		return -EINVAL;
	return (int)value;
}

static void format_value(char text[8], unsigned value, bool letters)
{
	if (letters)
		snprintf(text, 8, "%c\n", value ? 'Y' : 'N');
	else
		snprintf(text, 8, "%u\n", value & MAX_VALUE);
}

static int write_knob(int fd, const char *text)
{
	return pwrite(fd, text, strlen(text), 0) < 0 ? -errno : 0;
}

/* With the mutex held. Returns 1 if @fd now belongs to knobs[], 0 if not, or a negative errno. */
static int turn_on(int fd, const struct knob_type *type, const char *path)
{
	int original = others_original(fd);
	bool letters = false;
	int value = read_knob(fd, &letters);
	struct knob *knob;
	char wanted[8];

	if (value < 0)
		return value;
	if (original < 0)
		original = value;
	if ((original & value & bits_to_set(type)) == bits_to_set(type))
		return 0;
	if (knob_count == MAX_KNOBS)
		return -E2BIG;

	knob = &knobs[knob_count];
	knob->fd = fd;
	format_value(knob->original, original, letters);
	format_value(wanted, value | bits_to_set(type), letters);
	claim_seat(fd, original);
	/* Count the knob before the write, so that a signal just after it restores the knob. */
	knob_count++;
	value = write_knob(fd, wanted);
	if (value < 0) {
		knob_count--;
		return value;
	}
	message("set %s to %.*s until the recording ends: %s", path,
		SPAN_ARGS(span_trim(span_of(wanted))), type->effect);
	return 1;
}

/* Whether the knob is on already, in which case we need no permission to write it. */
static bool is_on(const char *path, const struct knob_type *type)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	bool letters;
	int value;

	if (fd < 0)
		return false;
	value = read_knob(fd, &letters);
	close(fd);
	return value >= 0 && (value & bits_to_set(type)) == bits_to_set(type);
}

/* 0, or a negative errno after a message. */
static int enable_path(const char *path, const struct knob_type *type)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	int r = fd < 0 ? -errno : 0;

	if (r == -ENOENT) {
		message("--enable-profiling: there is no %s: %s", path, type->absence);
		return 0;
	}
	if (r < 0 && is_on(path, type))
		return 0;
	if (fd >= 0) {
		lock_mutex(fd);
		r = turn_on(fd, type, path);
		lock_bytes(fd, F_UNLCK, 0, 1);
		if (r <= 0)
			close(fd);
	}
	if (r >= 0)
		return 0;
	message("--enable-profiling: cannot set %s: %s%s", path, strerror(-r),
		r == -EACCES || r == -EPERM ? "; run as root" : "");
	return r;
}

/* Returns how many devices the driver has, or a negative errno after a message. */
static int enable_type(const char *root, const struct knob_type *type)
{
	char path[PATH_MAX];
	struct dirent *entry;
	int found = 0, r = 0;
	DIR *devices;

	snprintf(path, sizeof(path), "%s" DRIVERS "/%s", root, type->driver);
	devices = opendir(path);
	if (!devices)
		return 0;
	while (r == 0 && (entry = readdir(devices))) {
		/* Unlike the folder's other entries, a device links back to its driver. */
		snprintf(path, sizeof(path), "%s/driver", entry->d_name);
		if (faccessat(dirfd(devices), path, F_OK, 0) < 0)
			continue;
		found++;
		if (type->file[0] != '/') {
			snprintf(path, sizeof(path), "%s" DRIVERS "/%s/%s/%s", root, type->driver,
				 entry->d_name, type->file);
			r = enable_path(path, type);
		} else if (found == 1) {
			snprintf(path, sizeof(path), "%s%s", root, type->file);
			r = enable_path(path, type);
		}
	}
	closedir(devices);
	return r < 0 ? r : found;
}

int profiling_enable(const struct options *options)
{
	/* Once there was a GPU, later calls do nothing. */
	static bool looked, done;
	int found = 0;

	if (!options->enable_profiling || done)
		return 0;
	for (size_t i = 0; i < COUNT_OF(knob_types); i++) {
		int r;

		/*
		 * unstable_ioctls taints the kernel for good, so set it only if mali is recorded.
		 */
		if (knob_types[i].counters && !(options->sources & SOURCE_BIT(SOURCE_MALI)))
			continue;
		r = enable_type(options->root, &knob_types[i]);
		done |= r != 0;
		if (r < 0) {
			profiling_restore();
			return r;
		}
		found += r;
	}
	if (!found && !looked)
		message("--enable-profiling: nothing to turn on: no Panfrost or Panthor GPU here");
	looked = true;
	return 0;
}

void profiling_restore(void)
{
	static const char failed[] = "pcap-rec: a setting of --enable-profiling was not restored\n";
	int saved_errno = errno;

	/*
	 * If a signal handler interrupts this loop and calls us again, it restores the present knob
	 * a second time, and then the remaining ones.
	 */
	for (unsigned count; (count = knob_count);) {
		const struct knob *knob = &knobs[count - 1];
		int r = 0;

		lock_mutex(knob->fd);
		if (others_original(knob->fd) < 0)
			r = write_knob(knob->fd, knob->original);
		lock_bytes(knob->fd, F_UNLCK, 0, 0);
		/* -ENODEV: the driver has let go of the device, and the setting went with it. */
		if (r < 0 && r != -ENODEV)
			(void)!write(STDERR_FILENO, failed, sizeof(failed) - 1);
		atomic_compare_exchange_strong(&knob_count, &count, count - 1);
	}
	errno = saved_errno;
}
