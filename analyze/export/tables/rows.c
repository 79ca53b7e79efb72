#include "analyze/export/tables/rows.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/export/tables/files.h"
#include "analyze/print/json.h"
#include "analyze/print/result.h"

#include <math.h>
#include <stdlib.h>
#include <zstd.h>

#define FILE_SUFFIX ".jsonl.zst"
#define DATE_SIZE ((int)strlen("YYYY-MM-DD"))

/* Consecutive rows of one date, as one zstd frame in the scratch file. */
struct dated_frame {
	struct label time; /* of its first row */
	struct extent extent;
};

/* Rows are compressed into a scratch file, so that the folder never sees a part of them. */
struct row_writer {
	FILE *text, *scratch;
	ZSTD_CCtx *zstd;
	ARRAY(struct dated_frame) frames;
	struct buffer cell;
};

/* A failed write shows in ferror() of the scratch file. */
static void compress(struct row_writer *writer, struct span text, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { text.data, text.size, 0 };
	char block[16384];
	size_t left;

	do {
		ZSTD_outBuffer out = { block, sizeof(block), 0 };

		left = ZSTD_compressStream2(writer->zstd, &out, &in, directive);
		need_memory(!ZSTD_isError(left));
		fwrite(block, 1, out.pos, writer->scratch);
		writer->frames.items[writer->frames.count - 1].extent.size += (off_t)out.pos;
	} while (directive == ZSTD_e_end ? left : in.pos < in.size);
}

static ssize_t take_text(void *writer, const char *data, size_t size)
{
	compress(writer, (struct span){ data, size }, ZSTD_e_continue);
	return (ssize_t)size;
}

static void end_frame(struct row_writer *writer)
{
	fflush(writer->text);
	if (writer->frames.count)
		compress(writer, span_of(""), ZSTD_e_end);
}

static bool is_same_date(const struct label *a, const struct label *b)
{
	return !strncmp(a->text, b->text, DATE_SIZE);
}

static void enter_date(struct row_writer *writer, const struct label *time)
{
	size_t count = writer->frames.count;

	if (count && is_same_date(&writer->frames.items[count - 1].time, time))
		return;
	end_frame(writer);
	*APPEND(writer->frames) = (struct dated_frame){ *time, { ftello(writer->scratch) } };
}

/* SQLite lets a column hold values of any type, but the engines that read these files do not. */
static void print_value(struct row_writer *writer, sqlite3_stmt *row, int column,
			enum column_type type)
{
	int found = sqlite3_column_type(row, column);
	double real = found == SQLITE_FLOAT ? sqlite3_column_double(row, column) : NAN;

	if (type == COLUMN_TEXT && found != SQLITE_NULL)
		json_span(writer->text, result_cell(row, column, &writer->cell).text);
	else if (found == SQLITE_INTEGER)
		fprintf(writer->text, "%lld", sqlite3_column_int64(row, column));
	else if (type == COLUMN_INTEGER)
		json_int(writer->text, fabs(real) < 0x1p63 ? llround(real) : UNKNOWN);
	else
		json_real(writer->text, real);
}

static void print_row(struct row_writer *writer, const struct layout *table, sqlite3_stmt *row,
		      const struct span_reading *span)
{
	const struct layout_column *columns = table->columns.items;
	int64_t t_ns = UNKNOWN, unix_ns;
	struct label time;

	for (size_t i = 0; i < table->columns.count; i++)
		if (columns[i].type == COLUMN_TIME)
			t_ns = column_int(row, (int)i);
	/* A row without a time goes under the date of the span's first sample. */
	unix_ns = wall_time_at(&span->clock, t_ns == UNKNOWN ? span->held.first_ns : t_ns);
	time = utc_text(unix_ns);
	enter_date(writer, &time);
	for (size_t i = 0; i < table->columns.count; i++) {
		fputs(i ? ",\"" : "{\"", writer->text);
		fputs(columns[i].name, writer->text);
		fputs("\":", writer->text);
		if (columns[i].type == COLUMN_TIME)
			json_string(writer->text,
				    t_ns == UNKNOWN || unix_ns == UNKNOWN ? NULL : time.text);
		else
			print_value(writer, row, (int)i, columns[i].type);
	}
	fputs("}\n", writer->text);
}

int rows_find_files(const char *folder, const char *table, const struct span_id *id,
		    struct arena *arena, struct word_list *paths)
{
	return files_find(arena_printf(arena, "%s/%s", folder, table),
			  arena_printf(arena, "%s" FILE_SUFFIX, span_name(id).text), arena, paths);
}

static int compare_frames(const void *left, const void *right)
{
	const struct dated_frame *a = left, *b = right;

	return strncmp(a->time.text, b->time.text, DATE_SIZE)
		       ?: (a->extent.offset > b->extent.offset) -
				  (a->extent.offset < b->extent.offset);
}

/* The files of a span's new rows. A clock that steps back over midnight gives one several frames.
 */
struct new_file {
	const char *path;
	ARRAY(struct extent) parts;
};

struct new_files {
	ARRAY(struct new_file);
};

static struct new_files group_by_date(struct row_writer *writer, const char *folder,
				      const char *table, const struct span_id *id,
				      struct arena *arena)
{
	struct dated_frame *frames = writer->frames.items;
	struct new_files files = { 0 };

	if (frames)
		qsort(frames, writer->frames.count, sizeof(*frames), compare_frames);
	for (size_t i = 0; frames && i < writer->frames.count; i++) {
		if (!i || !is_same_date(&frames[i].time, &frames[i - 1].time))
			*APPEND(files) = (struct new_file){ arena_printf(
				arena, "%s/%s/date=%.*s/%s" FILE_SUFFIX, folder, table, DATE_SIZE,
				frames[i].time.text, span_name(id).text) };
		*APPEND(files.items[files.count - 1].parts) = frames[i].extent;
	}
	return files;
}

static int replace_files(struct row_writer *writer, const char *folder, const char *table,
			 const struct span_id *id)
{
	struct arena arena = { 0 };
	struct new_files files = group_by_date(writer, folder, table, id, &arena);
	struct word_list old = { 0 };
	int r = fflush(writer->scratch) || ferror(writer->scratch)
			? fail(-EIO, "cannot write a temporary file: %s", strerror(errno))
			: rows_find_files(folder, table, id, &arena, &old);

	/*
	 * A row changes its date when a later piece shows that the clock was not set yet. So every
	 * old file goes before a new one comes, except that the first is replaced in one step.
	 */
	for (size_t i = 0; r >= 0 && i < old.count; i++)
		if (!files.count || strcmp(old.items[i], files.items[0].path))
			r = files_remove(old.items[i]);
	for (size_t i = 0; i < files.count; i++) {
		struct new_file *file = &files.items[i];

		if (r >= 0)
			r = files_put(file->path, 0666, writer->scratch, file->parts.items,
				      file->parts.count);
		free(file->parts.items);
	}
	free(files.items);
	free(old.items);
	arena_free(&arena);
	return r;
}

int64_t rows_export(const char *folder, const struct layout *table, struct span_reading *span)
{
	struct row_writer writer = { .scratch = output_scratch() };
	sqlite3_stmt *row;
	int64_t count = 0;
	int r;

	if (!writer.scratch)
		return -EIO;
	writer.text = fopencookie(&writer, "w", (cookie_io_functions_t){ .write = take_text });
	writer.zstd = ZSTD_createCCtx();
	need_memory(writer.text && writer.zstd);
	ZSTD_CCtx_setParameter(writer.zstd, ZSTD_c_checksumFlag, 1);

	row = db_query(&span->db, table->query, INT(span->recording), INT(span->id.number));
	for (; db_next(&span->db, row); count++)
		print_row(&writer, table, row, span);
	end_frame(&writer);
	r = span->db.failed ? -EIO : replace_files(&writer, folder, table->name, &span->id);

	fclose(writer.text);
	fclose(writer.scratch);
	ZSTD_freeCCtx(writer.zstd);
	free(writer.frames.items);
	buffer_free(&writer.cell);
	return r < 0 ? r : count;
}
