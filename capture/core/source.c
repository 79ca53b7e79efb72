#include "capture/core/source.h"

#include "format/gpu/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define READ_SIZE 4096

struct path {
	char text[RECORD_MAX_NAME + 1];
};

/* Fills @path from the caller's own variable arguments, which follow @format. */
#define FORMAT_PATH(path, format)                                   \
	do {                                                        \
		va_list args;                                       \
		va_start(args, format);                             \
		vsnprintf((path).text, sizeof(path), format, args); \
		va_end(args);                                       \
	} while (0)

const struct source_type *source_type_at(size_t index)
{
	static const struct source_type *const types[] = {
#define SOURCE(number, constant, name) &name##_source,
#include "format/sources.def"
#undef SOURCE
	};

	return index < COUNT_OF(types) ? types[index] : NULL;
}

int sources_change_settings(const struct options *options)
{
	const struct source_type *type;
	int r = 0;

	for (size_t i = 0; r >= 0 && (type = source_type_at(i)); i++)
		if (type->change_settings)
			r = type->change_settings(options);
	return r;
}

void sources_restore_settings(void)
{
	const struct source_type *type;

	for (size_t i = 0; (type = source_type_at(i)); i++)
		if (type->restore_settings)
			type->restore_settings();
}

void source_init(struct source *source, const struct source_type *type,
		 const struct options *options, int root_fd)
{
	*source = (struct source){
		.type = type,
		.options = options,
		.root_fd = root_fd,
		.required = options->required & SOURCE_BIT(type->id),
	};
}

const char *source_strerror(int error)
{
	return error == -E2BIG ? "one sample is past the limit of 24 MiB" : strerror(-error);
}

int source_start(struct source *source)
{
	int r;

	source->status.text[0] = '\0';
	r = source->type->open(source);
	if (r >= 0)
		r = source->error;
	if (r >= 0)
		return 0;
	if (r == -ENOMEM || r == source->error || !source->status.text[0])
		error_print(&source->status, "%s", source_strerror(r));
	source_stop(source);
	return r;
}

void source_stop(struct source *source)
{
	if (source->type->close)
		source->type->close(source);
	source->state = NULL;
	source->wake_fd = 0;
	source->error = 0;
	snapshot_free(&source->snapshot);
	record_list_free(&source->records);
	buffer_free(&source->scratch);
}

void source_begin_frame(struct source *source, int64_t t_ns, int64_t tolerance_ns)
{
	source->t_ns = source->stamp_ns = t_ns;
	source->tolerance_ns = tolerance_ns;
}

void source_put(struct source *source, unsigned kind, const char *name, struct span data)
{
	int64_t time_ns = source->start_ns ? now_ns() - source->start_ns : 0;

	if (time_ns - source->stamp_ns > source->tolerance_ns)
		source->stamp_ns = time_ns;
	source_put_at(source, kind, name, data, source->stamp_ns);
}

void source_put_at(struct source *source, unsigned kind, const char *name, struct span data,
		   int64_t time_ns)
{
	struct record record = { kind, name, data, time_ns };

	if (source->records.bytes.size > FRAME_MAX_SIZE)
		source->error = -E2BIG;
	else if (record_list_add(&source->records, &record) < 0 ||
		 snapshot_apply(&source->snapshot, &record, NULL) < 0)
		source->error = -ENOMEM;
}

static bool differs_from_snapshot(const struct source *source, unsigned kind, const char *name,
				  struct span data)
{
	const struct entry *entry = snapshot_get(&source->snapshot, name);

	return !entry || entry->kind != kind || !span_equal(buffer_span(&entry->data), data);
}

bool source_update(struct source *source, unsigned kind, const char *name, struct span data)
{
	bool changed = differs_from_snapshot(source, kind, name, data);

	if (changed)
		source_put(source, kind, name, data);
	return changed;
}

void source_put_words(struct source *source, unsigned kind, const char *name, const uint64_t *words,
		      size_t count)
{
	buffer_clear(&source->scratch);
	for (size_t i = 0; i < count; i++)
		words_add(&source->scratch, words[i]);
	if (source->scratch.failed)
		source->error = -ENOMEM;
	source_put(source, kind, name, buffer_span(&source->scratch));
}

bool source_error(struct source *source, const char *name, int error)
{
	char word[8];

	store_le64(word, -error);
	return source_update(source, RECORD_ERROR, name, (struct span){ word, sizeof(word) });
}

bool source_note(struct source *source, const char *name, const char *format, ...)
{
	va_list args;

	buffer_clear(&source->scratch);
	va_start(args, format);
	buffer_vprintf(&source->scratch, format, args);
	va_end(args);
	if (source->scratch.failed)
		source->error = -ENOMEM;
	return source_update(source, RECORD_NOTE, name, buffer_span(&source->scratch));
}

bool source_gone(struct source *source, const char *name)
{
	bool present = snapshot_get(&source->snapshot, name);

	if (present)
		source_put(source, RECORD_GONE, name, span_of(""));
	return present;
}

void source_gone_below(struct source *source, const char *prefix)
{
	const struct entry *entry;

	while (!source->error && (entry = snapshot_next(&source->snapshot, prefix, NULL)))
		source_gone(source, entry->name);
}

static const char *below_root(const struct path *path)
{
	const char *relative = path->text + strspn(path->text, "/");

	return *relative ? relative : ".";
}

static int open_path(const struct source *source, const struct path *path, int flags)
{
	int fd = openat(source->root_fd, below_root(path), flags | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : fd;
}

int source_open(const struct source *source, int flags, const char *format, ...)
{
	struct path path;

	FORMAT_PATH(path, format);
	return open_path(source, &path, flags);
}

int read_whole(int fd, struct buffer *into)
{
	buffer_clear(into);
	for (;;) {
		char *to = buffer_reserve(into, READ_SIZE);
		ssize_t got;

		if (!to)
			return -ENOMEM;
		got = pread(fd, to, into->capacity - into->size - 1, into->size);
		if (got <= 0)
			return got ? -errno : 0;
		buffer_resize(into, into->size + got);
		if (into->size > RECORD_MAX_SIZE)
			return -EFBIG;
	}
}

int read_start(int fd, struct buffer *into)
{
	ssize_t size;
	char *to;

	buffer_clear(into);
	to = buffer_reserve(into, READ_START_SIZE);
	if (!to)
		return -ENOMEM;
	size = pread(fd, to, READ_START_SIZE, 0);
	if (size < 0)
		return -errno;
	buffer_resize(into, size);
	return 0;
}

bool is_in_procfs(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
}

static int record_failure(struct source *source, const struct path *path, int error)
{
	if (error == -ENOENT || error == -ENOTDIR || error == -ESRCH)
		return source_gone(source, path->text);
	return source_error(source, path->text, error);
}

static int record_file(struct source *source, const struct path *path, bool always)
{
	int fd = open_path(source, path, O_RDONLY), r = fd;
	struct span data;
	bool changed;

	if (fd >= 0) {
		r = read_whole(fd, &source->scratch);
		close(fd);
	}
	if (r < 0)
		return record_failure(source, path, r);
	data = buffer_span(&source->scratch);
	changed = differs_from_snapshot(source, RECORD_FILE, path->text, data);
	if (changed || always)
		source_put(source, RECORD_FILE, path->text, data);
	return changed;
}

int source_read(struct source *source, const char *format, ...)
{
	struct path path;

	FORMAT_PATH(path, format);
	return record_file(source, &path, true);
}

int source_describe(struct source *source, const char *format, ...)
{
	struct path path;

	FORMAT_PATH(path, format);
	return record_file(source, &path, false);
}

int source_link(struct source *source, const char *format, ...)
{
	struct path path, target;
	ssize_t size;

	FORMAT_PATH(path, format);
	size = readlinkat(source->root_fd, below_root(&path), target.text, sizeof(target));
	if (size < 0)
		return record_failure(source, &path, -errno);
	return source_update(source, RECORD_LINK, path.text, (struct span){ target.text, size });
}

int source_kernel(const struct source *source)
{
	int fd = source_open(source, O_RDONLY, "/proc/sys/kernel/osrelease"), version = 0;
	struct buffer release = { 0 };

	if (fd < 0)
		return 0;
	if (read_whole(fd, &release) >= 0)
		version = kernel_version(buffer_span(&release));
	close(fd);
	buffer_free(&release);
	return version;
}

void glob_escape(struct buffer *pattern, const char *path)
{
	for (; *path; path++)
		buffer_printf(pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
}

int source_glob(struct source *source, const char *pattern,
		int (*found)(struct source *source, const char *path, void *arg), void *arg)
{
	const char *root = source->options->root;
	struct buffer whole = { 0 };
	glob_t paths = { 0 };
	int r = 0;

	glob_escape(&whole, root);
	buffer_printf(&whole, "%s", pattern);
	if (whole.failed || glob(whole.data, 0, NULL, &paths) == GLOB_NOSPACE)
		r = -ENOMEM;
	for (size_t i = 0; r >= 0 && i < paths.gl_pathc; i++)
		r = found(source, paths.gl_pathv[i] + strlen(root), arg);
	if (r >= 0)
		r = (int)paths.gl_pathc;
	globfree(&paths);
	buffer_free(&whole);
	return r;
}
