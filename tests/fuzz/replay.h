/* For the targets that make a container: read it as pcap-an would, through every model. */
#pragma once

#include "analyze/input/database.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static inline int collect_piece(void *arg, struct span bytes, bool starts_chunk UNUSED)
{
	buffer_add(arg, bytes.data, bytes.size);
	return 0;
}

/* Returns whether any damage was found. */
static inline bool replay_bytes(struct span bytes)
{
	struct reader *reader = reader_new();
	int fd = memfd_create("recording", 0);
	const struct run_info *run;
	static struct db db;
	struct error error;
	bool damaged;
	int r;

	if (!reader || write(fd, bytes.data, bytes.size) != (ssize_t)bytes.size ||
	    (!db.handle && database_empty(&db) < 0))
		abort();
	r = reader_add(reader, fd, "recording", &error);
	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++) {
		db_script(&db, "PRAGMA journal_mode = MEMORY; BEGIN");
		r = import_span(&(struct import_job){ reader }, run, ALL_TIME, &db, 1);
		/* No recording may make a model break its own tables' constraints. */
		if (db_script(&db, "ROLLBACK") < 0)
			abort();
	}
	damaged = reader_damage(reader, 0);
	reader_free(reader);
	return damaged;
}
