#include "analyze/replay/edges.h"

#include "analyze/base/message.h"
#include "analyze/replay/replay.h"
#include "format/container/layout.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct time_set edges_held(struct db *db, int64_t recording)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT from_ns, to_ns FROM stored_held WHERE recording = ?1 UNION ALL"
		" SELECT t_ns, t_ns + dt_ns FROM stored_problems WHERE recording = ?1 AND kind = 'dropped'"
		" ORDER BY 1",
		INT(recording));
	struct time_set held = { 0 };

	while (db_next(db, row))
		time_set_add(&held, (struct time_span){ column_int(row, 0), column_int(row, 1) });
	return held;
}

bool edges_hole_is_open(struct db *db, int64_t recording, struct time_span hole)
{
	if (hole.to_ns < TIME_END)
		return hole.to_ns > 0;
	return db_int(db, "SELECT finished FROM stored_recordings WHERE recording = ?",
		      INT(recording)) != 1;
}

int64_t edges_margin_ns(struct db *db, int64_t recording)
{
	int64_t interval_ns =
		db_int(db, "SELECT interval_ns FROM stored_recordings WHERE recording = ?",
		       INT(recording));

	return MARGIN_NS + MIN(MAX(interval_ns, 0), NS_PER_DAY);
}

struct time_span edges_reach(struct db *db, int64_t recording, struct time_span hole)
{
	struct time_span reach = span_widened(hole, edges_margin_ns(db, recording));
	/* A source that seems stuck before the hole may turn out to have gone on. */
	int64_t silent_ns = db_int(
		db,
		"SELECT min(to_ns) FROM stored_stretches s WHERE recording = ?1 AND source > 0"
		" AND to_ns BETWEEN ?2 AND ?3 AND NOT EXISTS (SELECT 1 FROM stored_stretches"
		"  WHERE recording = ?1 AND source = s.source AND from_ns BETWEEN s.to_ns + 1 AND ?3)",
		INT(recording), INT(reach.from_ns - LONGEST_STALL_NS), INT(hole.from_ns));

	if (silent_ns != UNKNOWN)
		reach.from_ns = MIN(reach.from_ns, silent_ns);
	return reach;
}

bool edges_have(struct db *db, int64_t recording, struct chunk_info chunk)
{
	return db_int(db,
		      "SELECT (last_ns, length(bytes)) >= (?, ?) FROM stored_edges"
		      " WHERE recording = ? AND first_ns = ?",
		      INT(chunk.last_ns), INT(chunk.size), INT(recording),
		      INT(chunk.first_ns)) == 1;
}

int edges_load(struct db *db, int64_t recording, struct reader *reader)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT bytes FROM stored_edges WHERE recording = ? ORDER BY first_ns",
			 INT(recording));
	struct error error;
	int fd = -1, r;

	while (db_next(db, row)) {
		const void *bytes = sqlite3_column_blob(row, 0);
		int size = sqlite3_column_bytes(row, 0);

		if (fd < 0)
			fd = memfd_create("edges", MFD_CLOEXEC);
		if (fd < 0 || write(fd, bytes, size) != size) {
			r = fail(-EIO, "cannot copy chunks from %s: %s", db->name, strerror(errno));
			close(fd);
			return r;
		}
	}
	if (fd < 0)
		return 0;
	r = reader_add(reader, fd, db->name, &error);
	need_memory(r != -ENOMEM);
	return r < 0 ? fail(r, "cannot read the chunks in %s: %s", db->name, error.text) : 1;
}

static struct time_set find_edges(struct db *db, int64_t recording)
{
	struct time_set held = edges_held(db, recording), edges = { 0 };

	/* Rows are replaced in whole minutes, and replaying those takes another margin. */
	for (size_t i = 0; i <= held.count; i++) {
		struct time_span hole = time_set_hole(&held, i);
		struct time_span near =
			span_widened(edges_reach(db, recording, hole),
				     NS_PER_MINUTE + edges_margin_ns(db, recording));

		if (!edges_hole_is_open(db, recording, hole))
			continue;
		if (i)
			time_set_add(&edges, span_overlap(near, held.items[i - 1]));
		if (i < held.count)
			time_set_add(&edges, span_overlap(near, held.items[i]));
	}
	free(held.items);
	return edges;
}

static bool lies_at_edge(struct chunk_info chunk, const struct time_set *edges)
{
	for (size_t i = 0; i < edges->count; i++)
		if (chunk.first_ns < edges->items[i].to_ns &&
		    chunk.last_ns >= edges->items[i].from_ns)
			return true;
	return false;
}

void edges_store(struct db *db, int64_t recording, struct reader *reader,
		 const struct run_info *run)
{
	struct time_set edges = find_edges(db, recording);

	db_run(db, "DELETE FROM stored_edges WHERE recording = ?", INT(recording));
	for (size_t i = 0; i < run->chunks; i++) {
		struct chunk_info chunk = reader_chunk(reader, run, i);
		struct span bytes;

		/* A chunk that cannot be read again only keeps a later import from joining on. */
		if (chunk.size > CHUNK_HEADER_SIZE && !chunk.is_saved_end &&
		    lies_at_edge(chunk, &edges) && !edges_have(db, recording, chunk) &&
		    reader_chunk_bytes(reader, run, i, &bytes) >= 0)
			db_run(db,
			       "INSERT OR REPLACE INTO stored_edges (recording, first_ns, last_ns, bytes)"
			       " VALUES (?, ?, ?, ?)",
			       INT(recording), INT(chunk.first_ns), INT(chunk.last_ns),
			       BLOB(bytes));
	}
	free(edges.items);
}
