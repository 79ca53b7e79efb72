#include "format/record.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const struct record_type types[RECORD_KNOWN] = {
	[RECORD_FILE] = { "file", PAYLOAD_BYTES, true },
	[RECORD_LINK] = { "link", PAYLOAD_BYTES, true },
	[RECORD_NOTE] = { "note", PAYLOAD_BYTES, true },
	[RECORD_ERROR] = { "error", PAYLOAD_WORDS, true },
	[RECORD_GONE] = { "gone", PAYLOAD_BYTES, false },
	[RECORD_COUNTS] = { "counts", PAYLOAD_WORDS, true },
	[RECORD_DUMP] = { "dump", PAYLOAD_AMOUNTS, false },
	[RECORD_CLOCK] = { "clock", PAYLOAD_WORDS, true },
	[RECORD_MARK] = { "mark", PAYLOAD_BYTES, true },
	[RECORD_WORK] = { "work", PAYLOAD_WORDS, false },
};

static const char *const source_names[SOURCE_KNOWN] = {
	[SOURCE_RUN] = "run",
#define SOURCE(number, constant, name) [number] = #name,
#include "format/sources.def"
#undef SOURCE
};

struct run_name run_name(const struct run *run)
{
	struct run_name name;

	for (size_t i = 0; i < sizeof(run->id); i++)
		snprintf(name.text + 2 * i, 3, "%02x", run->id[i]);
	return name;
}

const struct record_type *record_type(unsigned kind)
{
	static const struct record_type unknown = { NULL, PAYLOAD_BYTES, false };

	return kind < RECORD_KNOWN ? &types[kind] : &unknown;
}

const char *source_name(unsigned source)
{
	return source < SOURCE_KNOWN ? source_names[source] : NULL;
}

void words_add(struct buffer *data, uint64_t word)
{
	char bytes[8];

	store_le64(bytes, word);
	buffer_add(data, bytes, sizeof(bytes));
}

int record_list_add(struct record_list *list, const struct record *record)
{
	if (array_reserve_bytes(&list->records, &list->capacity, list->count + 1, sizeof(*record)) <
	    0)
		return -ENOMEM;
	buffer_add(&list->bytes, record->name, strlen(record->name) + 1);
	buffer_add(&list->bytes, record->data.data, record->data.size);
	if (list->bytes.failed)
		return -ENOMEM;
	list->records[list->count++] = *record;
	return 0;
}

/*
 * list->bytes may move whenever it grows, so the records' pointers are set here, not when adding.
 */
const struct record *record_list_get(struct record_list *list)
{
	const char *next = list->bytes.data;

	for (size_t i = 0; i < list->count; i++) {
		struct record *record = &list->records[i];

		record->name = next;
		record->data.data = next + strlen(next) + 1;
		next = record->data.data + record->data.size;
	}
	return list->records;
}

void record_list_clear(struct record_list *list)
{
	list->count = 0;
	buffer_clear(&list->bytes);
}

void record_list_free(struct record_list *list)
{
	free(list->records);
	buffer_free(&list->bytes);
	*list = (struct record_list){ 0 };
}
