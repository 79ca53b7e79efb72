/*
 * The rows near an end of what a database holds of a run were replayed without their margin. So the
 * database keeps the chunks of the last minutes before each hole, and of the first after it: its
 * *edges*. An import that fills some of the hole replays them again, together with the new chunks.
 */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/spans/time_set.h"
#include "format/container/reader.h"

/* The time that the database has rows for. It includes the gaps that no input can fill. */
struct time_set edges_held(struct db *db, int64_t recording);
/* Whether the run may have more than is held in @hole. It has nothing before 0 or after its end. */
bool edges_hole_is_open(struct db *db, int64_t recording, struct time_span hole);
/* The run's margin. The interval that starts at its very end has to be read to its own end. */
int64_t edges_margin_ns(struct db *db, int64_t recording);
/* @hole and the time around it whose rows may change when it is filled. */
struct time_span edges_reach(struct db *db, int64_t recording, struct time_span hole);
/* Whether the database has kept this chunk, or more of it. */
bool edges_have(struct db *db, int64_t recording, struct chunk_info chunk);
/*
 * Adds the run's edges to @reader as one file. Returns 1, or 0 if there are none, or a negative
 * errno after a message.
 */
int edges_load(struct db *db, int64_t recording, struct reader *reader);
/* Replaces the run's edges with the chunks of @run that lie at its present holes. */
void edges_store(struct db *db, int64_t recording, struct reader *reader,
		 const struct run_info *run);
