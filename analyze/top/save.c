/* Saves what top has as a recording. The chunks are copied as they are. */
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/top/top.h"
#include "format/container/layout.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

/* A run that is still being recorded gets an end, or the copy would seem to have been killed. */
static int save_run(struct reader *reader, const struct run_info *run, bool is_live, FILE *file)
{
	struct chunk_header last = { 0 }, header;
	char end[END_CHUNK_SIZE];

	/* This puts the chunks in order of time. */
	reader_start(reader, run, 0, INT64_MAX);
	for (size_t i = 0; i < run->chunks; i++) {
		struct span bytes;
		int r = reader_chunk_bytes(reader, run, i, &bytes);

		need_memory(r != -ENOMEM);
		if (r < 0)
			return fail(r, "cannot read the recording: %s", strerror(-r));
		if (reader_chunk(reader, run, i).is_saved_end && !run->ended)
			continue;
		fwrite(bytes.data, 1, bytes.size, file);
		if (bytes.size >= CHUNK_HEADER_SIZE && chunk_header_load(&header, bytes.data))
			last = header;
	}
	if (is_live && last.version) {
		end_chunk_store(last, run->last_ns, end);
		fwrite(end, 1, sizeof(end), file);
	}
	return 0;
}

static struct label unused_name(void)
{
	time_t now = time(NULL);
	struct label stem, name;
	struct tm fields;

	strftime(stem.text, sizeof(stem.text), "top-%Y%m%d-%H%M%S", localtime_r(&now, &fields));
	snprintf(name.text, sizeof(name.text), "%.20s.pcrec", stem.text);
	for (unsigned char copy = 2; copy && access(name.text, F_OK) == 0; copy++)
		snprintf(name.text, sizeof(name.text), "%.20s-%d.pcrec", stem.text, copy);
	return name;
}

void top_save(struct top *top)
{
	const struct player *player = &top->player;
	bool is_live = player_is_live(player) && !player_is_silent(player);
	struct label name = unused_name();
	struct output output = { 0 };
	int r = 0;
	off_t size;

	if (!player->runs.count) {
		message("there is nothing to save yet");
		return;
	}
	if (output_create(&output, name.text, 0600) < 0)
		return;
	for (size_t i = 0; r >= 0 && i < player->runs.count; i++)
		r = save_run(player->job.reader, player->runs.items[i],
			     is_live && i + 1 == player->runs.count, output.file);
	size = ftello(output.file);
	if (output_close(&output, r >= 0) >= 0 && r >= 0)
		message("saved %s as %s", units_size((double)size).text, name.text);
}
