#include "analyze/export/tables/kept.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/export/tables/files.h"
#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/container/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static struct buffer chunks_path(const char *folder, const struct span_id *id)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/.open/%s.pcrec", folder, span_name(id).text);
	return path;
}

int kept_load(const char *folder, const struct span_id *id, struct reader *reader)
{
	struct buffer path = chunks_path(folder, id);
	int fd = open(path.data, O_RDONLY | O_CLOEXEC), r = 1;
	struct error error;

	if (fd < 0) {
		r = errno == ENOENT ? 0
				    : fail(-EIO, "cannot read %s: %s", path.data, strerror(errno));
	} else if (reader_add(reader, fd, path.data, &error) < 0) {
		r = fail(-EIO, "cannot read %s: %s", path.data, error.text);
		reader_remove_last(reader);
	}
	buffer_free(&path);
	return r;
}

/* Where the reach ends in a hole, a chunk from beyond it shows that the run went on. */
static struct time_span time_to_keep(const struct reader *reader, const struct run_info *run,
				     int64_t number)
{
	struct time_set covered = holding_of_run(reader, run).covered;
	struct time_span keep = grid_reach(number);

	for (size_t i = 1; i < covered.count; i++) {
		struct time_span hole = time_set_hole(&covered, i);

		if (!span_is_empty(span_overlap(hole, grid_reach(number))))
			keep = (struct time_span){ MIN(keep.from_ns, hole.from_ns - 1),
						   MAX(keep.to_ns, hole.to_ns + 1) };
	}
	free(covered.items);
	return keep;
}

/* Whether an earlier chunk is a copy of chunk @index. They are in order of their starts. */
static bool is_repeated(const struct reader *reader, const struct run_info *run, size_t index)
{
	struct chunk_info chunk = reader_chunk(reader, run, index);

	while (index--) {
		struct chunk_info other = reader_chunk(reader, run, index);

		if (other.first_ns != chunk.first_ns)
			break;
		if (other.last_ns == chunk.last_ns && other.size == chunk.size)
			return true;
	}
	return false;
}

static void copy_chunks(FILE *file, struct reader *reader, const struct run_info *run,
			struct time_span span)
{
	reader_start(reader, run, span.from_ns, span.to_ns); /* puts them in order */
	for (size_t i = 0; i < run->chunks; i++) {
		struct chunk_info chunk = reader_chunk(reader, run, i);
		struct span bytes;

		/* A chunk that cannot be read any more is as good as missing. */
		if (chunk.first_ns < span.to_ns && chunk.last_ns >= span.from_ns &&
		    chunk.size > CHUNK_HEADER_SIZE && !chunk.is_saved_end &&
		    !is_repeated(reader, run, i) && reader_chunk_bytes(reader, run, i, &bytes) >= 0)
			fwrite(bytes.data, 1, bytes.size, file);
	}
}

int kept_store(const char *folder, const struct span_id *id, struct reader *reader,
	       const struct run_info *run, const struct next_runs *next)
{
	FILE *scratch = output_scratch();
	struct buffer path;
	int r;

	if (!scratch)
		return -EIO;
	copy_chunks(scratch, reader, run, time_to_keep(reader, run, id->number));
	for (size_t i = 0; i < next->count; i++)
		copy_chunks(scratch, reader, next->items[i], run_tail(reader, next->items[i]));
	path = chunks_path(folder, id);
	r = files_put(path.data, 0600, scratch, &(struct extent){ 0, ftello(scratch) }, 1);
	buffer_free(&path);
	fclose(scratch);
	return r;
}

int kept_drop(const char *folder, const struct span_id *id)
{
	struct buffer path = chunks_path(folder, id);
	int r = files_remove(path.data);

	buffer_free(&path);
	return r;
}

static struct buffer host_folder(const char *folder, const char *host)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/.open/host-%016" PRIx64, folder, hash_bytes(span_of(host), 0));
	return path;
}

int kept_set_waiting(const char *folder, const char *host, const struct span_id *id, bool waits)
{
	struct buffer path = host_folder(folder, host);
	FILE *nothing = waits ? output_scratch() : NULL;
	int r;

	buffer_printf(&path, "/%s", span_name(id).text);
	if (nothing) {
		r = files_put(path.data, 0666, nothing, NULL, 0);
		fclose(nothing);
	} else {
		r = waits ? -EIO : files_remove(path.data);
	}
	buffer_free(&path);
	return r;
}

/* Lists the spans that the files in a folder are named after. Frees @path. */
static struct span_ids list_spans(struct buffer path, const char *suffix)
{
	DIR *folder = opendir(path.data);
	struct span_ids ids = { 0 };
	struct dirent *entry;
	struct span_id id;

	while (folder && (entry = readdir(folder))) {
		struct span name = span_of(entry->d_name);

		if (span_eat_suffix(&name, suffix) && span_name_parse(name, &id))
			*APPEND(ids) = id;
	}
	if (folder)
		closedir(folder);
	buffer_free(&path);
	return ids;
}

static struct span_ids list_kept(const char *folder)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/.open", folder);
	return list_spans(path, ".pcrec");
}

void kept_tell(const char *folder)
{
	struct span_ids all = list_kept(folder);

	if (all.count)
		message("%s/.open keeps the raw recording of %zu incomplete hour%s for later pieces; "
			"leave it out if you share the folder",
			folder, all.count, all.count == 1 ? "" : "s");
	free(all.items);
}

struct span_id kept_latest(const char *folder, struct span_id id)
{
	struct span_ids all = list_kept(folder);

	for (size_t i = 0; i < all.count; i++)
		if (!strcmp(all.items[i].run.text, id.run.text))
			id.number = MAX(id.number, all.items[i].number);
	free(all.items);
	return id;
}

struct span_ids kept_list_waiting(const char *folder, const char *host)
{
	return list_spans(host_folder(folder, host), "");
}
