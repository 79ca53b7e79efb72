#include "analyze/sources/gpu/model/unattributed.h"

#include "format/gpu/sensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The two figures are measured in different ways, so they may differ by this much. */
#define MARGIN 0.10
#define MARGIN_OF_WORK 0.15
/* A Radeon that only drives a screen reports a load of 2 or 3 %. */
#define LEAST_EXCESS 0.05
/* A percentage is read once a second, and the firmware has smoothed it before that. */
#define LAG_NS (2 * NS_PER_S)
/* We compare means over this much time on each side, and estimate the noise over this much. */
#define NEAR_NS (5 * NS_PER_S)
#define FAR_NS (30 * NS_PER_S)
#define LEAST_FOR_NOISE 10
#define STANDARD_ERRORS 3
/* One high reading proves nothing, unless the run is too short for two. */
#define LEAST_EXCESS_NS (1500 * NS_PER_MS)

/* The known load of one second of the run, or of one interval if that is longer. */
struct load_second {
	int64_t t_ns, dt_ns;
	double load, work; /* the device's own figure, and the sum over its clients */
	bool exceeds;	   /* the load is well above the work of this second and those before */
};

struct load_comparison {
	struct import *import;
	struct buffer work_query;
	ARRAY(struct load_second) seconds;
};

/* A device's figure is that of its shaders, so work on its video engines explains none of it. */
static void write_work_query(struct load_comparison *comparison, const char *device)
{
	struct db *db = comparison->import->db;
	sqlite3_stmt *row = db_query(db,
				     "SELECT engine_id, driver, engine FROM stored_gpu_engines"
				     " WHERE recording = ? AND device = ?",
				     INT(comparison->import->recording), TEXT(device));

	buffer_printf(&comparison->work_query,
		      "SELECT total(busy_ns) FROM stored_gpu_work"
		      " WHERE recording = ? AND t_ns >= ? AND t_ns < ? AND +engine_id IN (0");
	while (db_next(db, row))
		if (gpu_engine_clock(span_of(column_text(row, 1)), span_of(column_text(row, 2))) ==
		    ENGINE_CLOCK_MAIN)
			buffer_printf(&comparison->work_query, ", %" PRId64, column_int(row, 0));
	buffer_printf(&comparison->work_query, ")");
}

static double work_in(const struct load_comparison *comparison, int64_t t_ns, int64_t dt_ns)
{
	const struct import *import = comparison->import;

	return db_real(import->db, comparison->work_query.data, INT(import->recording), INT(t_ns),
		       INT(t_ns + dt_ns)) /
	       (double)dt_ns;
}

static double margin(double work)
{
	return MARGIN + MARGIN_OF_WORK * work;
}

static void read_seconds(struct load_comparison *comparison, const char *device)
{
	struct db *db = comparison->import->db;
	sqlite3_stmt *row = db_query(
		db,
		"SELECT min(t_ns), max(t_ns + dt_ns), total(utilization * dt_ns) / sum(dt_ns)"
		" FROM stored_gpu_load WHERE recording = ? AND device = ?"
		" GROUP BY t_ns / 1000000000 ORDER BY 1",
		INT(comparison->import->recording), TEXT(device));

	while (db_next(db, row)) {
		struct load_second second = { column_int(row, 0),
					      column_int(row, 1) - column_int(row, 0),
					      column_real(row, 2) };

		second.work = work_in(comparison, second.t_ns, second.dt_ns);
		second.exceeds = second.load > second.work + margin(second.work);
		for (int64_t ago_ns = NS_PER_S; second.exceeds && ago_ns <= LAG_NS;
		     ago_ns += NS_PER_S)
			second.exceeds = second.load > work_in(comparison, second.t_ns - ago_ns,
							       MAX(second.dt_ns, NS_PER_S)) +
							       MARGIN;
		*APPEND(comparison->seconds) = second;
	}
}

/* Means over the seconds around one. `excess` is the load less the work. */
struct surroundings {
	double count, work, excess;
	double shortfall_squared; /* of the seconds in which the load is below the work */
	int64_t exceeded_ns;
};

static struct surroundings around(const struct load_comparison *comparison, size_t index,
				  int64_t reach_ns)
{
	const struct load_second *all = comparison->seconds.items;
	struct surroundings sum = { 0 };
	size_t first = index;

	while (first && all[index].t_ns - all[first - 1].t_ns <= reach_ns)
		first--;
	for (size_t i = first;
	     i < comparison->seconds.count && all[i].t_ns - all[index].t_ns <= reach_ns; i++) {
		double excess = all[i].load - all[i].work;

		sum.count++;
		sum.work += all[i].work;
		sum.excess += excess;
		sum.shortfall_squared += excess < 0 ? excess * excess : 0;
		sum.exceeded_ns += all[i].exceeds ? all[i].dt_ns : 0;
	}
	sum.work /= sum.count;
	sum.excess /= sum.count;
	sum.shortfall_squared /= sum.count;
	return sum;
}

/*
 * On some chips the percentage is of one instant, so a GPU that is busy 40 % of the time reads 100
 * in four of ten readings, and 0 in the others. That gives the most noise that a reading can have.
 * Unattributed work never makes a reading too low, so the low readings nearby tell how noisy this
 * chip is: if it jumps like that, their mean square divided by the work is the variance.
 */
static double chance_excess(struct surroundings near, struct surroundings far)
{
	double noise = sqrt(fmax(near.work * (1 - near.work), 0));

	if (far.count >= LEAST_FOR_NOISE && far.work > 0)
		noise = fmin(noise, sqrt(far.shortfall_squared / far.work));
	return STANDARD_ERRORS * noise / sqrt(near.count);
}

enum load_excess {
	EXCESS_NONE,
	EXCESS_WITHIN_ERROR,
	EXCESS_UNATTRIBUTED,
};

static enum load_excess judge_second(const struct load_comparison *comparison, size_t index)
{
	const struct load_second *second = &comparison->seconds.items[index];
	const struct import *import = comparison->import;
	struct surroundings near;
	double chance;

	if (second->load - second->work < LEAST_EXCESS)
		return EXCESS_NONE;
	near = around(comparison, index, NEAR_NS);
	chance = chance_excess(near, around(comparison, index, FAR_NS));
	if (second->exceeds &&
	    near.exceeded_ns >= MIN(LEAST_EXCESS_NS, (import->last_ns - import->first_ns) / 2) &&
	    near.excess > margin(near.work) + chance)
		return EXCESS_UNATTRIBUTED;
	return near.excess > LEAST_EXCESS + chance ? EXCESS_WITHIN_ERROR : EXCESS_NONE;
}

static void compare_device(struct import *import, enum source_id source, const char *device)
{
	struct load_comparison comparison = { import };

	write_work_query(&comparison, device);
	read_seconds(&comparison, device);
	for (size_t i = 0; i < comparison.seconds.count; i++) {
		const struct load_second *second = &comparison.seconds.items[i];
		enum load_excess excess = judge_second(&comparison, i);

		/* The other source's figures are all marked as estimates already. */
		if (excess == EXCESS_WITHIN_ERROR && source == SOURCE_GPU)
			import_problem(
				import, source, "load_above_work", second->t_ns, second->dt_ns,
				"%s reported a load over 5 points above its clients' work. That is within "
				"the error of its figure (10 points plus 15 %% of the work), but the "
				"difference may be work that no client has.",
				device);
		if (excess != EXCESS_UNATTRIBUTED)
			continue;
		db_run(import->db,
		       "INSERT INTO stored_gpu_unattributed (recording, device, t_ns, dt_ns, utilization)"
		       " VALUES (?, ?, ?, ?, ?)",
		       INT(import->recording), TEXT(device), INT(second->t_ns), INT(second->dt_ns),
		       REAL(second->load - second->work));
		import_problem(
			import, source, "unattributed", second->t_ns, second->dt_ns,
			"%s was busier than its clients' counters explain, so their busy time is "
			"only a lower bound. ROCm work is not counted by client. Otherwise, "
			"record as root on the host and without -p, to see every client.",
			device);
	}
	buffer_free(&comparison.work_query);
	free(comparison.seconds.items);
}

void gpu_unattributed_find(struct import *import, enum source_id source)
{
	sqlite3_stmt *row = db_query(import->db,
				     "SELECT DISTINCT device FROM stored_gpu_load"
				     " WHERE recording = ? AND source = ? AND NOT counted",
				     INT(import->recording), INT(source));

	while (db_next(import->db, row))
		compare_device(import, source, column_text(row, 0));
}
