/* Tests the container and the text form on random frames that are generated from a seed. */
#include "tests/unit/unit.h"

#include "format/container/layout.h"
#include "format/container/reader.h"
#include "format/container/writer.h"
#include "format/snapshot.h"
#include "format/text/dump.h"
#include "format/text/pack.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAMES 6
#define NUMBERS 12

/* The frames that a test writes, and expects to read back. */
struct script {
	struct frame *frames;
	struct record_list *lists;
	size_t count;
};

/*
 * The state of one generated stream. Its template (@shape) and its numbers change at random, so
 * that the encoder has to write rows, changed patterns and literals.
 */
struct drift {
	uint64_t shape, numbers[NUMBERS];
};

static uint64_t extreme(uint64_t *seed)
{
	static const uint64_t values[] = {
		0,
		9,
		10,
		UINT32_MAX,
		INT64_MAX,
		(uint64_t)INT64_MIN,
		UINT64_MAX,
		UINT64_C(9999999999999999999),
		UINT64_C(10000000000000000000),
	};

	return values[next_random(seed) % COUNT_OF(values)];
}

static void advance(struct drift *drift, uint64_t *seed)
{
	uint64_t mood = next_random(seed) % 16, step = next_random(seed) >> next_random(seed) % 64;

	if (!mood)
		drift->shape = next_random(seed);
	for (size_t i = 0; i < NUMBERS && mood < 12; i++) {
		uint64_t choice = next_random(seed) % 24;

		if (!choice)
			drift->numbers[i] = extreme(seed);
		else if (choice == 1)
			drift->numbers[i] -= step;
		else if (i % 3 == 0)
			drift->numbers[i] += mood % 2 ? step : 1000 + choice;
	}
}

static void render(struct buffer *out, const struct drift *drift, enum payload payload)
{
	static const char *const around[][2] = {
		{ "key:\t", " ns\n" }, { "flags:\t00", "\n" }, { "", "" },
		{ "-", ".5\r\n" },     { "\xff\"\\", "\n\n" }, { "# ", " \n" },
		{ "@end ", "\n" },     { "\xc2\xa0", "\t\n" },
	};
	uint64_t shape = drift->shape;

	buffer_clear(out);
	for (size_t i = 0; i < drift->shape % (NUMBERS + 1); i++) {
		const char *const *text = around[next_random(&shape) % COUNT_OF(around)];

		if (payload != PAYLOAD_BYTES || drift->shape % 7 == 0)
			words_add(out, drift->numbers[i]);
		else
			buffer_printf(out, "%s%" PRIu64 "%s", text[0], drift->numbers[i], text[1]);
	}
	if (drift->shape % 5 == 0)
		buffer_add(out,
			   "\0"
			   "7",
			   1 + shape % 2);
}

static void make_script(struct script *script, uint64_t seed, size_t count)
{
	static const char *const names[NAMES] = { "/a", "/b 1", "c\n\xfe", "#", "at=1", "\"" };
	static const unsigned kinds[] = { RECORD_FILE, RECORD_COUNTS, RECORD_DUMP, RECORD_NOTE };
	static const unsigned sources[] = { SOURCE_RUN, SOURCE_GPU, SOURCE_GPU, SOURCE_LIMIT - 1 };
	struct drift drifts[NAMES] = { { 0 } };
	struct buffer data = { 0 };
	int64_t t_ns = 0;

	*script = (struct script){ calloc(count, sizeof(struct frame)),
				   calloc(count, sizeof(struct record_list)), count };
	assert_true(script->frames && script->lists);
	for (size_t i = 0; i < count; i++) {
		struct frame frame = { sources[next_random(&seed) % 4],
				       next_random(&seed) % 9 == 0,
				       t_ns,
				       i / 20,
				       i / 30 * NS_PER_S,
				       (i + 1) / 30 * NS_PER_S };
		bool orderly = next_random(&seed) % 4;

		for (size_t k = 0; k < (orderly ? NAMES : next_random(&seed) % 12); k++) {
			size_t name = orderly ? k : next_random(&seed) % NAMES;
			struct record record = { kinds[name % 4], names[name], .time_ns = t_ns };

			if (!orderly && next_random(&seed) % 2) {
				record.kind = next_random(&seed) % (RECORD_KNOWN + 1);
				record.kind = record.kind < RECORD_KNOWN ? record.kind : 200;
				record.time_ns = next_random(&seed) % TIME_LIMIT_NS;
			}
			advance(&drifts[name], &seed);
			render(&data, &drifts[name], record_type(record.kind)->payload);
			record.data = buffer_span(&data);
			assert_int_equal(record_list_add(&script->lists[i], &record), 0);
		}
		frame.records = record_list_get(&script->lists[i]);
		frame.count = script->lists[i].count;
		script->frames[i] = frame;
		t_ns += i % 8 == 7 ? 40 * NS_PER_S : 400 * NS_PER_MS;
	}
	buffer_free(&data);
}

static void free_script(struct script *script)
{
	for (size_t i = 0; i < script->count; i++)
		record_list_free(&script->lists[i]);
	free(script->lists);
	free(script->frames);
}

/* A sink that stores pieces in memory, but returns @error for piece number @failing. */
struct store {
	struct buffer bytes;
	int pieces, failing, error;
};

static int store_piece(void *arg, struct span bytes, bool starts_chunk UNUSED)
{
	struct store *store = arg;

	if (++store->pieces == store->failing)
		return store->error;
	buffer_add(&store->bytes, bytes.data, bytes.size);
	return store->bytes.failed ? -ENOMEM : 0;
}

static const struct run the_run = { { 1, 2, 3 }, 5 * NS_PER_S };

static int write_script(const struct script *script, struct store *store)
{
	struct writer *writer = writer_new(&the_run, store_piece, store);
	int r = writer ? 0 : -ENOMEM;

	for (size_t i = 0; i < script->count && r >= 0; i++)
		r = writer_add(writer, &script->frames[i]);
	if (r >= 0)
		r = writer_finish(writer, true);
	writer_free(writer);
	return r;
}

static void assert_same_frame(const struct frame *a, const struct frame *b)
{
	assert_true(a->flags == b->flags && a->missed == b->missed && a->count == b->count);
	assert_true(a->slept_before_ns == b->slept_before_ns &&
		    a->slept_after_ns == b->slept_after_ns);
	for (size_t i = 0; i < a->count; i++) {
		const struct record *x = &a->records[i], *y = &b->records[i];

		assert_string_equal(x->name, y->name);
		assert_true(x->kind == y->kind && x->time_ns == y->time_ns &&
			    span_equal(x->data, y->data));
	}
}

struct outcome {
	size_t frames, skipped, carried, dropped;
	bool ended, damaged;
};

static void check_frame(const struct script *script, const struct frame *frame, size_t *next,
			struct outcome *outcome)
{
	if (frame->flags & FRAME_CARRIED) {
		outcome->carried++;
		outcome->dropped += !!(frame->flags & FRAME_DROPPED);
		return;
	}
	for (; *next < script->count && script->frames[*next].t_ns != frame->t_ns; ++*next)
		outcome->skipped++;
	if (*next >= script->count) {
		fail_msg("a frame was read that was not written");
		return;
	}
	assert_int_equal(frame->source, script->frames[*next].source);
	assert_same_frame(frame, &script->frames[(*next)++]);
	outcome->frames++;
}

/* Checks that a snapshot reports the same changes with and without the records' editions. */
static int check_editions(const struct frame *frame, struct snapshot snapshots[2])
{
	for (size_t i = 0; i < frame->count; i++) {
		struct record plain = frame->records[i];
		int fast = snapshot_apply(&snapshots[0], &plain, NULL), slow;

		plain.edition = 0;
		slow = snapshot_apply(&snapshots[1], &plain, NULL);
		if (fast < 0 || slow < 0)
			return -ENOMEM;
		assert_int_equal(fast, slow);
	}
	return 0;
}

/* Reads @bytes, and asserts that each frame found is one of the script's, in order. */
static int read_back(struct span bytes, const struct script *script, struct outcome *outcome)
{
	struct reader *reader = reader_new();
	const struct run_info *run;
	struct snapshot snapshots[2] = { 0 };
	struct error error;
	struct frame frame;
	size_t next = 0;
	int fd, r;

	*outcome = (struct outcome){ 0 };
	if (!reader)
		return -ENOMEM;
	fd = memfd_create("recording", 0);
	assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
	r = reader_add(reader, fd, "recording", &error);
	run = reader_run(reader, 0);
	if (r >= 0 && run) {
		reader_start(reader, run, 0, INT64_MAX);
		while (r >= 0 && (r = reader_next(reader, &frame)) > 0) {
			check_frame(script, &frame, &next, outcome);
			r = check_editions(&frame, snapshots);
		}
		outcome->ended = run->ended;
	}
	snapshot_free(&snapshots[0]);
	snapshot_free(&snapshots[1]);
	outcome->damaged = reader_damage(reader, 0);
	reader_free(reader);
	return r;
}

static void assert_whole(struct span bytes, const struct script *script)
{
	struct outcome outcome;

	assert_int_equal(read_back(bytes, script, &outcome), 0);
	assert_int_equal(outcome.frames, script->count);
	assert_true(outcome.ended && !outcome.damaged && !outcome.carried);
}

static int through_text(const struct script *script, struct store *store)
{
	struct text_dump dump = { 0 };
	struct buffer text = { 0 };
	struct error error;
	int r = 0;

	text_dump_run(&text, &the_run);
	for (size_t i = 0; i < script->count && r >= 0; i++)
		r = text_dump_frame(&dump, &text, &script->frames[i]);
	text_dump_end(&text);
	if (r >= 0 && text.failed)
		r = -ENOMEM;
	if (r >= 0) {
		FILE *file = fmemopen(text.data, text.size, "r");

		r = text_pack(file, store_piece, store, &error);
		fclose(file);
	}
	text_dump_free(&dump);
	buffer_free(&text);
	return r;
}

static void random_frames_survive_the_container_and_the_text_form(void **state UNUSED)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		struct store packed = { 0 }, retyped = { 0 };
		struct script script;

		make_script(&script, seed, 120);
		assert_int_equal(write_script(&script, &packed), 0);
		assert_whole(buffer_span(&packed.bytes), &script);
		assert_int_equal(through_text(&script, &retyped), 0);
		assert_true(span_equal(buffer_span(&packed.bytes), buffer_span(&retyped.bytes)));
		buffer_free(&packed.bytes);
		buffer_free(&retyped.bytes);
		free_script(&script);
	}
}

/* A small recording of two chunks, for the tests that try every position in it. */
static struct script small;
static struct store stored;

static int make_small(void **state UNUSED)
{
	make_script(&small, 99, 20);
	return write_script(&small, &stored);
}

static int free_small(void **state UNUSED)
{
	free_script(&small);
	buffer_free(&stored.bytes);
	return 0;
}

static void a_file_truncated_anywhere_is_unfinished_but_not_damaged(void **state UNUSED)
{
	size_t before = 0;

	for (size_t size = 0; size < stored.bytes.size; size++) {
		struct outcome outcome;

		assert_int_equal(
			read_back((struct span){ stored.bytes.data, size }, &small, &outcome), 0);
		assert_false(outcome.ended || outcome.damaged || outcome.skipped ||
			     outcome.carried);
		assert_true(outcome.frames >= before);
		before = outcome.frames;
	}
	assert_int_equal(before, small.count);
}

static void a_tail_of_zeros_is_not_damage(void **state UNUSED)
{
	struct buffer copy = { 0 };
	size_t damaged = 0;

	for (size_t size = CHUNK_HEADER_SIZE; size < stored.bytes.size; size++) {
		struct outcome outcome;

		assert_int_equal(buffer_set(&copy, buffer_span(&stored.bytes)), 0);
		memset(copy.data + size, 0, copy.size - size);
		assert_int_equal(read_back(buffer_span(&copy), &small, &outcome), 0);
		assert_false(outcome.skipped);
		damaged += outcome.damaged;
	}
	/* Zeros that start inside a checksum cannot be told from flipped bytes. */
	assert_in_range(damaged, 0, 3 * (3 * stored.pieces));
	buffer_free(&copy);
}

static void a_torn_copy_does_not_hide_a_whole_one(void **state UNUSED)
{
	struct buffer joined = { 0 };

	for (size_t size = 0; size <= stored.bytes.size; size++) {
		buffer_set(&joined, (struct span){ stored.bytes.data, size });
		buffer_add(&joined, stored.bytes.data, stored.bytes.size);
		assert_whole(buffer_span(&joined), &small);
	}
	buffer_free(&joined);
}

static void every_flipped_byte_is_noticed(void **state UNUSED)
{
	for (size_t at = 0; at < stored.bytes.size; at++) {
		char old = stored.bytes.data[at];
		const char wrong[] = { (char)(old ^ 1 << at % 8), old ? 0 : 1 };

		for (size_t i = 0; i < COUNT_OF(wrong); i++) {
			struct outcome outcome;

			stored.bytes.data[at] = wrong[i];
			assert_int_equal(read_back(buffer_span(&stored.bytes), &small, &outcome),
					 0);
			assert_true(outcome.damaged);
			assert_true(outcome.frames >= 4); /* the undamaged chunk is still read */
			assert_true(!outcome.skipped || outcome.carried);
		}
		stored.bytes.data[at] = old;
	}
}

static void any_failed_write_leaves_a_readable_file(void **state UNUSED)
{
	for (int failing = 1; failing <= stored.pieces; failing++) {
		struct store store = { .failing = failing, .error = -ENOSPC };
		struct outcome outcome;

		assert_int_equal(write_script(&small, &store), -ENOSPC);
		assert_int_equal(read_back(buffer_span(&store.bytes), &small, &outcome), 0);
		assert_false(outcome.ended || outcome.damaged || outcome.skipped);
		buffer_free(&store.bytes);
	}
}

static void a_dropped_piece_is_marked_as_a_gap(void **state UNUSED)
{
	for (int failing = 1; failing < stored.pieces; failing++) {
		struct store store = { .failing = failing, .error = -EAGAIN };
		struct outcome outcome;

		assert_int_equal(write_script(&small, &store), 0);
		assert_int_equal(read_back(buffer_span(&store.bytes), &small, &outcome), 0);
		assert_in_range(small.count - outcome.frames, 1, 3);
		assert_true(outcome.ended && !outcome.damaged);
		assert_true(outcome.dropped && outcome.dropped == outcome.carried);
		buffer_free(&store.bytes);
	}
}

static int pack_and_read(void *arg UNUSED)
{
	struct store store = { 0 };
	struct outcome outcome;
	int r = through_text(&small, &store);

	if (r >= 0) {
		store.bytes.data[store.bytes.size - 1] ^= 1; /* so that damage is listed too */
		r = read_back(buffer_span(&store.bytes), &small, &outcome);
	}
	buffer_free(&store.bytes);
	return r;
}

static int pack_a_paste(void *arg UNUSED)
{
	char text[] = "@sample 0\n@fdinfo 1 name\ndrm-driver: x\n";
	FILE *file = fmemopen(text, strlen(text), "r");
	struct store store = { 0 };
	struct error error;
	int r = text_pack(file, store_piece, &store, &error);

	fclose(file);
	buffer_free(&store.bytes);
	return r;
}

static void any_failed_allocation_is_handled(void **state UNUSED)
{
	fail_each_allocation(pack_and_read, NULL);
	fail_each_allocation(pack_a_paste, NULL);
}

static void the_largest_record_fits_and_a_larger_one_is_refused(void **state UNUSED)
{
	char *data = calloc(RECORD_MAX_SIZE + 1, 1);
	struct record record = { RECORD_FILE, "/big", { data, RECORD_MAX_SIZE } };
	struct script script = { &(struct frame){ .records = &record, .count = 1 }, .count = 1 };
	struct store store = { 0 };

	assert_int_equal(through_text(&script, &store), 0);
	assert_whole(buffer_span(&store.bytes), &script);
	record.data.size++;
	assert_int_equal(write_script(&script, &store), -E2BIG);
	buffer_free(&store.bytes);
	free(data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_frames_survive_the_container_and_the_text_form),
		cmocka_unit_test(a_file_truncated_anywhere_is_unfinished_but_not_damaged),
		cmocka_unit_test(a_tail_of_zeros_is_not_damage),
		cmocka_unit_test(a_torn_copy_does_not_hide_a_whole_one),
		cmocka_unit_test(every_flipped_byte_is_noticed),
		cmocka_unit_test(any_failed_write_leaves_a_readable_file),
		cmocka_unit_test(a_dropped_piece_is_marked_as_a_gap),
		cmocka_unit_test(any_failed_allocation_is_handled),
		cmocka_unit_test(the_largest_record_fits_and_a_larger_one_is_refused),
	};

	return cmocka_run_group_tests(tests, make_small, free_small);
}
