#include "analyze/export/tables/ledger.h"

#include "analyze/base/message.h"

#include <stdlib.h>
#include <zstd.h>

/* A line has a host's name and some 200 bytes more, and there is one for each view. */
#define MAX_LEDGER_SIZE (1 << 20)

static struct ledger_entry *find_entry(const struct ledger *ledger, const char *view)
{
	for (size_t i = 0; i < ledger->count; i++)
		if (!strcmp(ledger->items[i].view, view))
			return &ledger->items[i];
	return NULL;
}

/* The value of a plain member in a line that rows.c printed. Within a text, a quote is escaped. */
static struct span member(struct span line, const char *key)
{
	const char *found = memmem(line.data, line.size, key, strlen(key));
	struct span value = span_of("");

	if (!found)
		return value;
	span_skip(&line, found - line.data + strlen(key));
	span_cut(&line, ',', &value);
	span_eat(&value, "\"");
	span_eat_suffix(&value, "\"");
	return value;
}

static void read_line(struct ledger *ledger, struct span line)
{
	struct ledger_entry entry = { .is_settled = span_is(member(line, "\"settled\":"), "1") };

	span_copy(member(line, "\"view_name\":"), entry.view, sizeof(entry.view));
	span_copy(member(line, "\"version\":"), entry.version, sizeof(entry.version));
	if (span_to_i64(member(line, "\"t_ns\":"), &entry.t_ns) >= 0 &&
	    span_to_i64(member(line, "\"dt_ns\":"), &entry.dt_ns) >= 0 &&
	    span_to_i64(member(line, "\"row_count\":"), &entry.rows) >= 0 &&
	    !find_entry(ledger, entry.view))
		*APPEND(*ledger) = entry;
}

static int read_file(struct ledger *ledger, const char *path)
{
	FILE *file = fopen(path, "re");
	struct span text = { 0 }, line;
	char *packed, *plain;

	if (!file)
		return fail(-EIO, "cannot read %s: %s", path, strerror(errno));
	packed = allocate(MAX_LEDGER_SIZE);
	text.data = plain = allocate(MAX_LEDGER_SIZE);
	text.size = ZSTD_decompress(plain, MAX_LEDGER_SIZE, packed,
				    fread(packed, 1, MAX_LEDGER_SIZE, file));
	fclose(file);
	if (ZSTD_isError(text.size))
		message("%s is damaged, so its span counts as not yet exported", path);
	else
		while (span_next_line(&text, &line))
			read_line(ledger, line);
	free(packed);
	free(plain);
	return 0;
}

int ledger_read(struct ledger *ledger, const char *folder, const struct span_id *id)
{
	struct word_list paths = { 0 };
	struct arena arena = { 0 };
	int r = rows_find_files(folder, "spans", id, &arena, &paths);

	*ledger = (struct ledger){ 0 };
	for (size_t i = 0; r >= 0 && i < paths.count; i++)
		r = read_file(ledger, paths.items[i]);
	free(paths.items);
	arena_free(&arena);
	return r;
}

bool ledger_allows(const struct ledger *ledger, const char *view, int64_t held_ns, bool is_settled)
{
	const struct ledger_entry *entry = find_entry(ledger, view);

	return !entry || is_settled || (!entry->is_settled && held_ns >= entry->dt_ns);
}

bool ledger_conflicts(const struct ledger *ledger, const char *view, struct held held)
{
	const struct ledger_entry *entry = find_entry(ledger, view);
	int64_t end_ns = entry ? entry->t_ns + entry->dt_ns : 0; /* or later, if it has holes */

	return entry && !entry->is_settled &&
	       (held.first_ns > entry->t_ns || held.last_ns < end_ns) &&
	       (held.first_ns < entry->t_ns || held.last_ns > end_ns);
}

void ledger_note(struct ledger *ledger, const char *view, const struct span_reading *span,
		 int64_t rows)
{
	struct ledger_entry *entry = find_entry(ledger, view) ?: APPEND(*ledger);

	*entry = (struct ledger_entry){ .version = VERSION,
					.t_ns = span->held.first_ns,
					.dt_ns = span->held.ns,
					.rows = rows,
					.is_settled = span->is_settled };
	span_copy(span_of(view), entry->view, sizeof(entry->view));
}

bool ledger_is_settled(const struct ledger *ledger)
{
	for (size_t i = 0; i < ledger->count; i++)
		if (!ledger->items[i].is_settled)
			return false;
	return ledger->count;
}

int ledger_write(const struct ledger *ledger, const char *folder, const struct layout *table,
		 struct span_reading *span)
{
	db_script(&span->db,
		  "CREATE TEMP TABLE spans (recording, t_ns, dt_ns, view_name PRIMARY KEY,"
		  " row_count, settled, version) WITHOUT ROWID");
	for (const struct ledger_entry *entry = ledger->items;
	     entry < ledger->items + ledger->count; entry++)
		db_run(&span->db, "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)",
		       INT(span->recording), INT(entry->t_ns), INT(entry->dt_ns), TEXT(entry->view),
		       INT(entry->rows), INT(entry->is_settled), TEXT(entry->version));
	return (int)MIN(rows_export(folder, table, span), 0);
}
