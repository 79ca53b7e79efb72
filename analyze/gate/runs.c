#include "analyze/gate/runs.h"

#include "analyze/gate/evidence.h"
#include "analyze/input/database.h"
#include "analyze/input/window.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

/* The new run's inputs, or one --base. */
struct diff_input {
	struct word_list paths;
	struct db db;
	bool is_open, is_damaged;
	bool gives_all; /* each of its runs is a baseline */
};

struct loader {
	struct comparison *comparison;
	struct outcome *outcome;
	struct span runs;   /* what is left of --run */
	bool runs_used;	    /* its last name has chosen a run */
	struct buffer seen; /* the ids of the runs that --run chose */
	size_t baselines;   /* how many are loaded */
};

/*
 * --run takes a list of names, one for each input that holds several runs, baselines first. If the
 * list is too short, its last name is used again. If a name is left over, it must name the new run,
 * so that a mistyped name is never ignored.
 */
static int choose_recording(struct loader *loader, struct db *db, bool is_new, int64_t *recording)
{
	bool several = db_int(db, "SELECT count(*) FROM recordings") > 1;
	struct arguments arguments = *loader->outcome->arguments;
	struct span rest = loader->runs, name;
	sqlite3_stmt *row;
	char text[64];
	bool repeated;

	if (!several && (!is_new || loader->runs_used))
		arguments.run = NULL;
	if (several && is_new && !arguments.run && arguments.inputs.count > 1)
		return fail(-EINVAL,
			    "%s and the other inputs hold several runs; give each baseline "
			    "its own --base, or choose the new run with --run",
			    arguments.inputs.items[0]);
	if (!arguments.run)
		return window_recording(db, &arguments, recording);
	loader->runs_used = !span_cut(&rest, ',', &name);
	if (!loader->runs_used && is_new)
		return fail(-EINVAL,
			    "--run %s names too many runs: one is for each input that "
			    "holds several",
			    arguments.run);
	if (!loader->runs_used)
		loader->runs = rest;
	span_copy(span_trim(name), text, sizeof(text));
	arguments.run = text;
	if (window_recording(db, &arguments, recording) < 0)
		return -EINVAL;
	row = db_query(db, "SELECT run FROM recordings WHERE recording = ?", INT(*recording));
	if (!db_next(db, row))
		return -EIO;
	repeated = strstr(buffer_text(&loader->seen), column_text(row, 0));
	buffer_printf(&loader->seen, "%s ", column_text(row, 0));
	db_finish(db, row);
	if (repeated)
		return fail(-EINVAL, "that compares a run with itself; name one for each input, "
				     "baselines first, as in --run 1,2");
	return 0;
}

static int open_input(const struct loader *loader, struct diff_input *input)
{
	int status;

	if (input->is_open)
		return 0;
	status = database_load(&input->db, &input->paths, loader->outcome->arguments);
	input->is_open = true;
	input->is_damaged = status == STATUS_DAMAGED;
	return status == STATUS_UNUSABLE ? -EINVAL : 0;
}

static int close_input(struct diff_input *input)
{
	int r = input->db.failed ? -EIO : 0;

	if (input->is_open)
		db_close(&input->db);
	input->is_open = false;
	return r;
}

static size_t count_runs(struct diff_input *input)
{
	int64_t count = db_int(&input->db, "SELECT count(*) FROM recordings");

	return (size_t)MAX(count, 0);
}

static void load_run(struct loader *loader, struct diff_input *input, int64_t recording, size_t run,
		     const char *name)
{
	if (input->is_damaged && !loader->outcome->unsound)
		outcome_refuse(loader->outcome, "%s is damaged, so it cannot pass",
			       input->paths.items[0]);
	recording_examine(&input->db, recording, name, loader->outcome);
	loader->comparison->run_names[run] = name;
	comparison_load(loader->comparison, run, &input->db, recording);
}

static int load_one(struct loader *loader, struct diff_input *input, size_t run)
{
	int64_t recording;

	if (open_input(loader, input) < 0 ||
	    choose_recording(loader, &input->db, !run, &recording) < 0)
		return -EINVAL;
	load_run(loader, input, recording, run, input->paths.items[0]);
	return 0;
}

static void load_all(struct loader *loader, struct diff_input *folder)
{
	sqlite3_stmt *row = db_query(
		&folder->db, "SELECT recording, printf('run %.8s%s', run, ' of ' || started_utc)"
			     " FROM recordings ORDER BY recording");

	while (db_next(&folder->db, row))
		load_run(loader, folder, column_int(row, 0), ++loader->baselines,
			 arena_printf(&loader->outcome->texts, "%s (%s)", folder->paths.items[0],
				      column_text(row, 1)));
}

/* A run among its own baselines would pull their mean towards itself, and hide a part of a rise. */
static bool holds_new_run(struct diff_input *folder, struct diff_input *new_input)
{
	sqlite3_stmt *row = db_query(&new_input->db, "SELECT run FROM recordings");
	size_t held = 0;

	while (db_next(&new_input->db, row))
		held += db_int(&folder->db, "SELECT count(*) FROM recordings WHERE run = ?",
			       TEXT(column_text(row, 0))) > 0;
	return held == count_runs(new_input);
}

/*
 * Counts the runs to compare, for which it has to open the folders. A ring is a folder too, so one
 * run of a folder is chosen if --run has a name that the new run does not need.
 */
static int count_baselines(struct loader *loader, struct diff_input *inputs, size_t count)
{
	const char *names = loader->outcome->arguments->run;
	bool chooses = names && (strchr(names, ',') || count_runs(&inputs[0]) == 1);

	for (struct diff_input *input = inputs + 1; input < inputs + count; input++) {
		const char *path = input->paths.items[0];
		struct stat status;

		if (!chooses && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
			if (open_input(loader, input) < 0)
				return -EINVAL;
			input->gives_all = count_runs(input) > 1;
		}
		if (input->gives_all && holds_new_run(input, &inputs[0]))
			return fail(-EINVAL,
				    "the new run is among the baselines in %s; keep it elsewhere",
				    path);
		loader->comparison->run_count += input->gives_all ? count_runs(input) : 1;
	}
	return 0;
}

static int load_inputs(struct loader *loader, struct diff_input *inputs, size_t count)
{
	struct comparison *comparison = loader->comparison;

	comparison->run_count = 1;
	if (open_input(loader, &inputs[0]) < 0 || count_baselines(loader, inputs, count) < 0)
		return -EINVAL;
	comparison->run_names = allocate(comparison->run_count * sizeof(*comparison->run_names));
	for (struct diff_input *input = inputs + 1; input < inputs + count; input++) {
		if (input->gives_all)
			load_all(loader, input);
		else if (load_one(loader, input, ++loader->baselines) < 0)
			return -EINVAL;
		if (close_input(input) < 0)
			return -EIO;
	}
	return load_one(loader, &inputs[0], 0);
}

int runs_load(struct comparison *comparison, struct outcome *outcome)
{
	const struct arguments *arguments = outcome->arguments;
	struct loader loader = { comparison, outcome, span_of(arguments->run ?: "") };
	size_t count = arguments->bases.count + 1;
	struct diff_input *inputs = allocate(count * sizeof(*inputs));
	int r;

	inputs[0].paths = arguments->inputs;
	for (size_t i = 1; i < count; i++)
		inputs[i].paths =
			(struct word_list){ .items = &arguments->bases.items[i - 1], .count = 1 };
	r = load_inputs(&loader, inputs, count);
	for (size_t i = 0; i < count; i++)
		r = close_input(&inputs[i]) ?: r;
	free(inputs);
	buffer_free(&loader.seen);
	return r;
}
