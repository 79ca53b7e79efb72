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
	int fd;
	int64_t size;
	char *name;
};

struct run_chunks {
	/* Comes first, so that its address is also that of the whole struct. */
	struct run_info info;
	ARRAY(struct chunk) chunks;
	/* The latest time at which a chunk says that the run ended, or -1. */
	int64_t end_ns;
};

struct reader {
	ARRAY(struct file) files;
	ARRAY(struct run_chunks *) runs;
	struct map runs_by_id;
	ARRAY(struct damage) damages;
	struct file_view view;
	size_t view_file;

	/* The state of the scan. It carries over to the next file after reader_continue(). */
	/* The run of the last chunk scanned, or NULL if that chunk ended its run. */
	struct run_chunks *scanned_run;
	int64_t scanned_ns;
	uint32_t scanned_sequence;
	int scanned_chunks; /* in this file */
	bool continues, after_damage;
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

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < reader->files.count; i++) {
		close(reader->files.items[i].fd);
		free(reader->files.items[i].name);
	}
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

static void view_file(struct reader *reader, size_t file)
{
	if (file != reader->view_file)
		buffer_clear(&reader->view.window);
	reader->view_file = file;
	reader->view.fd = reader->files.items[file].fd;
	reader->view.size = reader->files.items[file].size;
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
	run->end_ns = -1;
	return map_put(&reader->runs_by_id, MAP_KEY(run->info.run.id), run) < 0 ? NULL : run;
}

static int found_chunk(void *arg, const struct chunk *chunk)
{
	struct reader *reader = arg;
	struct run_chunks *run = find_run(reader, &chunk->header);
	struct run_info *info;

	if (!run || ARRAY_ADD(run->chunks, *chunk) < 0)
		return -ENOMEM;
	info = &run->info;
	run->chunks.items[run->chunks.count - 1].file = reader->view_file;
	info->chunks = run->chunks.count;
	info->lost_start &= chunk->header.first_ns >= info->first_ns;
	info->first_ns = MIN(info->first_ns, chunk->header.first_ns);
	info->last_ns = MAX(info->last_ns, chunk->last_ns);
	info->bytes += chunk->end - chunk->offset;
	if (chunk->ended)
		run->end_ns = MAX(run->end_ns, chunk->last_ns);
	info->ended = run->end_ns == info->last_ns;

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
	file->fd = fd;
	file->name = strdup(name);
	if (!file->name)
		return -ENOMEM;
	if (fstat(fd, &status) < 0)
		return -errno;
	file->size = status.st_size;
	return 0;
}

void reader_continue(struct reader *reader)
{
	reader->continues = true;
}

int reader_add(struct reader *reader, int fd, const char *name, struct error *error)
{
	const struct scan_listener listener = { found_chunk, found_damage, reader };
	int r = add_file(reader, fd, name);

	if (!reader->continues) {
		reader->scanned_run = NULL;
		reader->torn.file = NULL;
		reader->scanned_ns = reader->after_damage = 0;
		reader->damage_before = reader->damages.count;
	}
	reader->continues = false;
	if (r >= 0) {
		reader->scanned_chunks = 0;
		view_file(reader, reader->files.count - 1);
		r = reader->view.size ? scan_file(&reader->view, &listener, error)
				      : found_damage(reader, 0, 0, NULL);
	}
	if (r < 0 && r != -EPROTONOSUPPORT)
		error_print(error, "%s", strerror(-r));
	return r < 0 ? r : reader->scanned_chunks;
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

void reader_start(struct reader *reader, const struct run_info *run, int64_t from_ns, int64_t to_ns)
{
	reader->run = map_get(&reader->runs_by_id, MAP_KEY(run->run.id));
	qsort(reader->run->chunks.items, run->chunks, sizeof(struct chunk), compare_chunks);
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

	reader->in_chunk = false;
	reader->run->chunks.items[reader->next_chunk - 1].end = at->offset;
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
