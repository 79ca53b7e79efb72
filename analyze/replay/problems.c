#include "analyze/replay/problems.h"

#include <stdlib.h>

/* With more rows open than this, those that have stopped growing are closed. */
#define MAX_OPEN 4096
#define STALE_NS (60 * NS_PER_S)

/* A row that may still grow. */
struct growing_problem {
	int64_t row, t_ns, end_ns;
	char key[];
};

static void store(struct import *import, const struct growing_problem *problem)
{
	db_run(import->db, "UPDATE stored_problems SET t_ns = ?, dt_ns = ? WHERE rowid = ?",
	       INT(problem->t_ns), INT(problem->end_ns - problem->t_ns), INT(problem->row));
}

/* Closes the rows that end before @t_ns. At most half of MAX_OPEN stay, so that this runs rarely.
 */
static void close_before(struct import *import, int64_t t_ns)
{
	struct map kept = { 0 };
	struct growing_problem *problem;

	for (size_t cursor = 0; (problem = map_next(&import->problems, &cursor));) {
		if (problem->end_ns >= t_ns && kept.count < MAX_OPEN / 2) {
			map_put(&kept, span_of(problem->key), problem);
			continue;
		}
		store(import, problem);
		free(problem);
	}
	map_free(&import->problems, NULL);
	import->problems = kept;
}

void problems_close(struct import *import)
{
	close_before(import, INT64_MAX);
}

static struct growing_problem *open_problem(struct import *import, struct span key)
{
	struct growing_problem *problem = allocate(sizeof(*problem) + key.size + 1);

	if (import->problems.count >= MAX_OPEN)
		close_before(import, import->last_ns - STALE_NS);
	memcpy(problem->key, key.data, key.size);
	map_put(&import->problems, span_of(problem->key), problem);
	return problem;
}

void import_problem(struct import *import, unsigned source, const char *kind, int64_t t_ns,
		    int64_t dt_ns, const char *format, ...)
{
	struct buffer key = { 0 };
	struct growing_problem *problem;
	size_t detail;
	va_list args;

	buffer_printf(&key, "%u %s ", source, kind);
	detail = key.size;
	va_start(args, format);
	buffer_vprintf(&key, format, args);
	va_end(args);

	problem = map_get(&import->problems, span_of(buffer_text(&key)));
	if (problem && t_ns <= problem->end_ns && t_ns + dt_ns >= problem->t_ns) {
		problem->t_ns = MIN(problem->t_ns, t_ns);
		problem->end_ns = MAX(problem->end_ns, t_ns + dt_ns);
		goto out;
	}
	if (problem)
		store(import, problem);
	else
		problem = open_problem(import, span_of(key.data));
	db_run(import->db,
	       "INSERT INTO stored_problems (recording, source, kind, detail) VALUES (?, ?, ?, ?)",
	       INT(import->recording), TEXT(source_name(source)), TEXT(kind),
	       TEXT(key.data + detail));
	problem->row = sqlite3_last_insert_rowid(import->db->handle);
	problem->t_ns = t_ns;
	problem->end_ns = t_ns + dt_ns;
out:
	buffer_free(&key);
}
