/* reader.h explains how the chunks of a run are merged, with an example. */
#include "format/container/reader.h"

#include "format/container/chunk_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A source that is held up writes its frames later than the others do, but by at most this. */
#define LAG_NS (2 * NS_PER_S)
/*
 * Only this many damaged places are listed. Later ones are still skipped and still mark their run.
 */
#define MAX_LISTED_DAMAGE 10000

struct file {
	int fd; /* -1 after reader_close_last() */
	int64_t size;
	char *name;
	unsigned flags;
	int (*reopen)(const char *name);
	/* Its last chunk, from which it is scanned again when it has grown. */
	struct run_chunks *last_run;
	int64_t last_offset;
};

struct run_chunks {
	/* Comes first, so that its address is also that of the whole struct. */
	struct run_info info;
	ARRAY(struct chunk) chunks;
	bool is_sorted;
	/* The latest time at which a chunk says that the run ended, or -1. */
	int64_t end_ns;
	/* The same for saved files, and the latest time in any other file. */
	int64_t saved_end_ns, unsaved_ns;
};

struct reader {
	ARRAY(struct file) files;
	ARRAY(struct run_chunks *) runs;
	struct map runs_by_id;
	ARRAY(struct damage) damages;
	struct file_view view;
	size_t view_file, skipped;
	bool view_reopened; /* the view's descriptor is its own */
	unsigned next_flags;

	/* The state of the scan. It carries over to the next file if that is FILE_CONTINUES. */
	/* The run of the last chunk scanned, or NULL if that chunk ended its run. */
	struct run_chunks *scanned_run;
	int64_t scanned_ns;
	uint32_t scanned_sequence;
	int scanned_chunks; /* in this file */
	bool after_damage;
	size_t damage_before; /* the number of damages listed when the last chunk was found */
	/*
	 * The first unfinished end of a file since the last chunk; .file is NULL if there is none.
	 * It turns into damage if the next chunk shows that the run went on.
	 */
	struct damage torn;

	/*
	 * The state of reading a run. For each source, @delivered_ns is the time of the last frame
	 * given to the caller, and @in_chunk_ns that of the last frame met in the current chunk,
	 * delivered or not. Both are -1 until there is such a frame.
	 */
	struct run_chunks *run;
	size_t next_chunk;
	int64_t from_ns, to_ns;
	bool in_chunk;
	struct chunk_reader chunk_reader;
	int64_t delivered_ns[SOURCE_LIMIT], in_chunk_ns[SOURCE_LIMIT];
};

struct reader *reader_new(void)
{
	return calloc(1, sizeof(struct reader));
}

static void close_view(struct reader *reader)
{
	if (reader->view_reopened)
		close(reader->view.fd);
	reader->view_reopened = false;
	reader->view_file = SIZE_MAX;
	buffer_clear(&reader->view.window);
}

static void file_free(struct file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->name);
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	close_view(reader);
	for (size_t i = 0; i < reader->files.count; i++)
		file_free(&reader->files.items[i]);
	for (size_t i = 0; i < reader->runs.count; i++) {
		free(reader->runs.items[i]->chunks.items);
		free(reader->runs.items[i]);
	}
	map_free(&reader->runs_by_id, NULL);
	chunk_reader_free(&reader->chunk_reader);
	buffer_free(&reader->view.window);
	free(reader->files.items);
	free(reader->runs.items);
	free(reader->damages.items);
	free(reader);
}

static void view_file(struct reader *reader, size_t index)
{
	const struct file *file = &reader->files.items[index];

	if (index == reader->view_file && reader->view.size)
		return;
	close_view(reader);
	reader->view_file = index;
	reader->view.fd = file->fd < 0 && file->reopen ? file->reopen(file->name) : file->fd;
	reader->view_reopened = file->fd < 0 && reader->view.fd >= 0;
	reader->view.size = reader->view.fd < 0 ? 0 : file->size;
}

static int add_damage(struct reader *reader, struct run_chunks *run, struct damage damage)
{
	if (run)
		run->info.damaged = true;
	if (reader->damages.count >= MAX_LISTED_DAMAGE)
		return 0;
	damage.file = damage.file ?: reader->files.items[reader->view_file].name;
	damage.run = run ? &run->info : NULL;
	return ARRAY_ADD(reader->damages, damage);
}

static struct run_chunks *find_run(struct reader *reader, const struct chunk_header *header)
{
	struct run_chunks *run = map_get(&reader->runs_by_id, MAP_KEY(header->run.id));

	if (run || ARRAY_RESERVE(reader->runs, reader->runs.count + 1) < 0)
		return run;
	run = calloc(1, sizeof(*run));
	if (!run)
		return NULL;
	reader->runs.items[reader->runs.count++] = run;
	run->info.run = header->run;
	run->info.first_ns = header->first_ns;
	run->end_ns = run->saved_end_ns = run->unsaved_ns = -1;
	return map_put(&reader->runs_by_id, MAP_KEY(run->info.run.id), run) < 0 ? NULL : run;
}

static void note_end(struct run_chunks *run, const struct chunk *chunk, unsigned file_flags)
{
	struct run_info *info = &run->info;
	int64_t *end_ns = file_flags & FILE_SAVED ? &run->saved_end_ns : &run->end_ns;

	if (chunk->ended)
		*end_ns = MAX(*end_ns, chunk->last_ns);
	if (!(file_flags & FILE_SAVED))
		run->unsaved_ns = MAX(run->unsaved_ns, chunk->last_ns);
	info->ended = run->end_ns == info->last_ns ||
		      (run->saved_end_ns == info->last_ns && run->unsaved_ns < info->last_ns);
	info->is_only_saved = run->unsaved_ns < 0;
	info->growing |= (file_flags & FILE_GROWING) != 0;
}

static int compare_chunks(const void *left, const void *right)
{
	const struct chunk *a = left, *b = right;
	const int64_t order[] = {
		a->header.first_ns - b->header.first_ns,
		(int64_t)a->header.sequence - b->header.sequence,
		(int64_t)a->file - (int64_t)b->file,
		a->offset - b->offset,
	};

	for (size_t i = 0; i < COUNT_OF(order); i++)
		if (order[i])
			return order[i] < 0 ? -1 : 1;
	return 0;
}

static int found_chunk(void *arg, const struct chunk *chunk)
{
	struct reader *reader = arg;
	struct run_chunks *run = find_run(reader, &chunk->header);
	struct file *file = &reader->files.items[reader->view_file];
	struct run_info *info;
	struct chunk *added;

	if (!run || ARRAY_ADD(run->chunks, *chunk) < 0)
		return -ENOMEM;
	info = &run->info;
	added = &run->chunks.items[run->chunks.count - 1];
	added->file = reader->view_file;
	run->is_sorted =
		run->is_sorted && run->chunks.count > 1 && compare_chunks(added - 1, added) < 0;
	file->last_run = run;
	file->last_offset = chunk->offset;
	info->chunks = run->chunks.count;
	info->lost_start &= chunk->header.first_ns >= info->first_ns;
	info->first_ns = MIN(info->first_ns, chunk->header.first_ns);
	info->last_ns = MAX(info->last_ns, chunk->last_ns);
	info->bytes += chunk->end - chunk->offset;
	note_end(run, chunk, file->flags);

	/* This chunk follows damage and is not its run's first, so the damage hit this run too. */
	if (reader->after_damage && run != reader->scanned_run && chunk->header.sequence) {
		info->damaged = true;
		info->lost_start |= info->chunks == 1;
		for (size_t i = reader->damage_before; i < reader->damages.count; i++)
			reader->damages.items[i].run = reader->damages.items[i].run ?: info;
	}
	/*
	 * The run goes on, so the recorder was not killed: the earlier file's torn end is damage.
	 */
	if (reader->torn.file && run == reader->scanned_run &&
	    chunk->header.sequence > reader->scanned_sequence &&
	    add_damage(reader, run, reader->torn) < 0)
		return -ENOMEM;
	reader->torn.file = NULL;
	reader->after_damage = false;
	reader->damage_before = reader->damages.count;
	reader->scanned_sequence = chunk->header.sequence;
	reader->scanned_run = chunk->ended ? NULL : run;
	reader->scanned_ns = chunk->ended ? 0 : chunk->last_ns;
	reader->scanned_chunks++;
	return 0;
}

static int found_damage(void *arg, int64_t offset, int64_t size, const char *reason)
{
	struct reader *reader = arg;

	if (!reason) {
		/* The recorder has opened its next segment, and has not filled it yet. */
		if (reader->scanned_run &&
		    reader->files.items[reader->view_file].flags & FILE_GROWING)
			reader->scanned_run->info.growing = true;
		if (!reader->torn.file)
			reader->torn = (struct damage){ reader->files.items[reader->view_file].name,
							"a piece is cut short", offset, size,
							.t_ns = reader->scanned_ns };
		return 0;
	}
	/* Damage at a file's start is blamed on the next chunk's run, not the previous file's. */
	if (!offset && size < reader->view.size) {
		reader->scanned_run = NULL;
		reader->scanned_ns = 0;
	}
	reader->after_damage = true;
	return add_damage(
		reader, reader->scanned_run,
		(struct damage){ NULL, reason, offset, size, .t_ns = reader->scanned_ns });
}

static int add_file(struct reader *reader, int fd, const char *name)
{
	struct stat status;
	struct file *file;

	if (ARRAY_RESERVE(reader->files, reader->files.count + 1) < 0) {
		close(fd);
		return -ENOMEM;
	}
	file = &reader->files.items[reader->files.count++];
	*file = (struct file){ fd, .name = strdup(name), .flags = reader->next_flags };
	if (!file->name)
		return -ENOMEM;
	if (fstat(fd, &status) < 0)
		return -errno;
	file->size = status.st_size;
	return 0;
}

void reader_expect(struct reader *reader, unsigned file_flags)
{
	reader->next_flags = file_flags;
}

/* Scans a file from its last chunk on. Returns the number of chunks found, or a negative errno. */
static int scan(struct reader *reader, size_t index, bool continues, struct error *error)
{
	const struct scan_listener listener = { found_chunk, found_damage, reader };
	int64_t start = reader->files.items[index].last_offset;
	int r;

	if (!continues) {
		reader->scanned_run = NULL;
		reader->torn.file = NULL;
		reader->scanned_ns = reader->after_damage = 0;
		reader->damage_before = reader->damages.count;
	}
	reader->scanned_chunks = 0;
	view_file(reader, index);
	r = reader->view.size ? scan_file(&reader->view, start, &listener, error)
			      : found_damage(reader, 0, 0, NULL);
	if (r < 0 && r != -EPROTONOSUPPORT)
		error_print(error, "%s", strerror(-r));
	return r < 0 ? r : reader->scanned_chunks;
}

int reader_add(struct reader *reader, int fd, const char *name, struct error *error)
{
	bool continues = reader->next_flags & FILE_CONTINUES;
	int r = add_file(reader, fd, name);

	reader->next_flags = 0;
	if (r < 0)
		return error_set(error, r, "%s", strerror(-r));
	return scan(reader, reader->files.count - 1, continues, error);
}

static void forget_damage(struct reader *reader, const struct file *file, int64_t from_offset)
{
	size_t kept = 0;

	for (size_t i = 0; i < reader->damages.count; i++) {
		const struct damage *damage = &reader->damages.items[i];

		if (damage->file != file->name || damage->offset < from_offset)
			reader->damages.items[kept++] = *damage;
	}
	reader->damages.count = kept;
}

static void forget_last_chunk(struct reader *reader, size_t index)
{
	const struct file *file = &reader->files.items[index];
	struct run_chunks *run = file->last_run;

	for (size_t i = run ? run->chunks.count : 0; i--;) {
		struct chunk *chunk = &run->chunks.items[i];

		if (chunk->file != index || chunk->offset != file->last_offset)
			continue;
		run->info.bytes -= chunk->end - chunk->offset;
		run->info.chunks = --run->chunks.count;
		memmove(chunk, chunk + 1, (run->chunks.count - i) * sizeof(*chunk));
		return;
	}
}

int reader_catch_up(struct reader *reader, struct error *error)
{
	int grown = 0;

	for (size_t i = 0; i < reader->files.count; i++) {
		struct file *file = &reader->files.items[i];
		struct stat status;
		int r;

		if (file->fd < 0 || fstat(file->fd, &status) < 0 || status.st_size <= file->size)
			continue;
		close_view(reader);
		forget_last_chunk(reader, i);
		forget_damage(reader, file, file->last_offset);
		file->size = status.st_size;
		r = scan(reader, i, false, error);
		if (r < 0)
			return r;
		grown++;
	}
	return grown;
}

int64_t reader_last_chunk_offset(const struct reader *reader)
{
	return reader->files.count ? reader->files.items[reader->files.count - 1].last_offset : 0;
}

void reader_close_last(struct reader *reader, int (*reopen)(const char *name))
{
	struct file *file = &reader->files.items[reader->files.count - 1];

	close_view(reader);
	close(file->fd);
	file->fd = -1;
	file->reopen = reopen;
}

void reader_remove_last(struct reader *reader)
{
	struct file *file = &reader->files.items[--reader->files.count];

	forget_damage(reader, file, 0);
	for (size_t i = 0; reader->scanned_chunks && i < reader->runs.count; i++) {
		struct run_chunks *run = reader->runs.items[i];
		size_t kept = 0;

		for (size_t j = 0; j < run->chunks.count; j++)
			if (run->chunks.items[j].file != reader->files.count)
				run->chunks.items[kept++] = run->chunks.items[j];
		run->info.chunks = run->chunks.count = kept;
	}
	reader->torn.file = NULL;
	close_view(reader);
	file_free(file);
}

size_t reader_count_skipped(struct reader *reader, size_t more)
{
	return reader->skipped += more;
}

const struct run_info *reader_run(const struct reader *reader, size_t index)
{
	return index < reader->runs.count ? &reader->runs.items[index]->info : NULL;
}

size_t reader_damage_count(const struct reader *reader)
{
	return reader->damages.count;
}

const struct damage *reader_damage(const struct reader *reader, size_t index)
{
	return index < reader->damages.count ? &reader->damages.items[index] : NULL;
}

static const struct chunk *chunk_at(const struct run_info *run, size_t index)
{
	return &((const struct run_chunks *)run)->chunks.items[index];
}

struct chunk_info reader_chunk(const struct reader *reader, const struct run_info *run,
			       size_t index)
{
	const struct chunk *chunk = chunk_at(run, index);
	int64_t size = chunk->end - chunk->offset;

	return (struct chunk_info){ chunk->header.first_ns, chunk->last_ns, size,
				    size == END_CHUNK_SIZE &&
					    reader->files.items[chunk->file].flags & FILE_SAVED };
}

int reader_chunk_bytes(struct reader *reader, const struct run_info *run, size_t index,
		       struct span *bytes)
{
	const struct chunk *chunk = chunk_at(run, index);

	view_file(reader, chunk->file);
	bytes->size = chunk->end - chunk->offset;
	return file_view_read(&reader->view, chunk->offset, bytes->size, &bytes->data);
}

void reader_start(struct reader *reader, const struct run_info *run, int64_t from_ns, int64_t to_ns)
{
	reader->run = map_get(&reader->runs_by_id, MAP_KEY(run->run.id));
	if (!reader->run->is_sorted)
		qsort(reader->run->chunks.items, run->chunks, sizeof(struct chunk), compare_chunks);
	reader->run->is_sorted = true;
	reader->next_chunk = 0;
	reader->in_chunk = false;
	reader->from_ns = from_ns;
	reader->to_ns = to_ns;
	memset(reader->delivered_ns, -1, sizeof(reader->delivered_ns));
}

static int start_next_chunk(struct reader *reader)
{
	while (reader->next_chunk < reader->run->info.chunks) {
		const struct chunk *chunk = &reader->run->chunks.items[reader->next_chunk++];

		if (chunk->last_ns < reader->from_ns ||
		    chunk->header.first_ns - LAG_NS > reader->to_ns)
			continue;
		view_file(reader, chunk->file);
		memset(reader->in_chunk_ns, -1, sizeof(reader->in_chunk_ns));
		reader->in_chunk = true;
		return chunk_reader_start(&reader->chunk_reader, &reader->view, chunk);
	}
	return 0;
}

/*
 * Lists the rest of the current chunk as damage. It also shortens the chunk, so that reading the
 * run a second time does not list the same damage again.
 */
static int abandon_chunk(struct reader *reader, const char *reason)
{
	const struct chunk_reader *at = &reader->chunk_reader;
	struct chunk *chunk = &reader->run->chunks.items[reader->next_chunk - 1];

	reader->in_chunk = false;
	chunk->end = at->offset;
	chunk->last_ns = at->last_ns;
	return add_damage(reader, reader->run,
			  (struct damage){ NULL, reason, at->offset, at->end - at->offset,
					   .t_ns = at->last_ns });
}

/* Returns 1 if @frame is to be delivered, 0 if it is to be skipped, or -ENOMEM. */
static int merge(struct reader *reader, const struct frame *frame)
{
	int64_t *delivered_ns = &reader->delivered_ns[frame->source];
	int64_t before_ns = reader->in_chunk_ns[frame->source];

	reader->in_chunk_ns[frame->source] = frame->t_ns;
	if (frame->t_ns <= before_ns)
		return abandon_chunk(reader, "its times go backwards");
	if (frame->t_ns <= *delivered_ns)
		return 0;
	/*
	 * A frame that is not carried updates the snapshot that the previous frame of its chunk
	 * left. So that previous frame must be the one that the caller got last.
	 */
	if (!(frame->flags & FRAME_CARRIED) && before_ns != *delivered_ns)
		return abandon_chunk(reader,
				     "it disagrees with another part that has the same run id");
	*delivered_ns = frame->t_ns;
	return 1;
}

int reader_next(struct reader *reader, struct frame *frame)
{
	int r = 0;

	while (!r) {
		if (!reader->in_chunk) {
			r = start_next_chunk(reader);
			if (r < 0 || !reader->in_chunk)
				return r;
		}
		r = chunk_reader_next(&reader->chunk_reader, frame);
		if (r > 0)
			r = merge(reader, frame);
		else if (r == -EBADMSG)
			r = abandon_chunk(reader, reader->chunk_reader.reason);
		else
			reader->in_chunk = false;
	}
	return r;
}
