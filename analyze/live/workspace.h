/*
 * A workspace is a temporary database that one span after another is replayed into. It keeps its
 * schema and its prepared statements, which cost far more than replaying a minute does.
 */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/replay/import.h"

/* The number of the run in the views. */
#define WORKSPACE_RUN 1

struct workspace {
	struct db db;
	struct word_list deletions;
	struct arena arena;
};

/* Returns 0, or a negative errno after a message. Close it in any case. */
int workspace_open(struct workspace *workspace);
void workspace_close(struct workspace *workspace);
/*
 * Replaces all rows with those of @span. Unlike database_of_span(), it leaves the margins' rows in,
 * and computes no totals. With @is_brief (see struct import), those are no basis for findings.
 * Returns as replay_run() does.
 */
int workspace_replay(struct workspace *workspace, const struct import_job *job,
		     const struct run_info *run, struct time_span span, bool is_brief);
/* The last interval of @source that starts at or before @t_ns, or else an empty one at @t_ns. */
struct time_span workspace_sample_at(struct workspace *workspace, unsigned source, int64_t t_ns);
