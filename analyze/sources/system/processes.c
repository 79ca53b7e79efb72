#include "analyze/sources/system/processes.h"

#include "analyze/sources/system/machine.h"
#include "format/gpu/process.h"
#include "format/system/proc.h"

#include <math.h>
#include <stdlib.h>

#define PPM 1e6
#define TICKS_LIMIT (TIME_LIMIT_NS / PROCESS_TICK_NS / 2)
#define PAGES_LIMIT (INT64_C(1) << 40)
#define PAGE_SIZE_LIMIT (1 << 20)

struct thread_ticks {
	int64_t tid, ticks;
};

struct thread_list {
	ARRAY(struct thread_ticks); /* in order of tid; empty if they were not read */
};

struct cpu_reading {
	int64_t start_ns, ticks, threads, rss_pages;
};

struct cpu_user {
	int pid;
	int64_t id; /* in stored_processes; 0 until its first row under its present name */
	struct buffer comm;
	/* The latest records, and what they said at the previous sample if that had them. */
	struct cpu_reading now, before;
	struct thread_list threads, threads_before;
	bool has_now, has_before, threads_changed;
	/* Its open row of stored_process_rests, if dt_ns is not 0. next_ns is where it may go on.
	 */
	struct {
		int64_t t_ns, dt_ns, rss_bytes, next_ns;
	} rest;
	/* The sums of its rows in the present minute. dt_ns is 0 while there are none. */
	struct {
		int64_t t_ns, dt_ns, cpu_ns, share_ns, peak_ppm, rss_bytes;
		double share_area;
	} minute;
};

void cpu_users_start(struct cpu_users *users, struct import *import)
{
	users->usage = rows_new(import->db, "stored_process_usage");
	users->rests = rows_new(import->db, "stored_process_rests");
	users->minutes = rows_new(import->db, "stored_process_minutes");
}

static void user_free(void *object)
{
	struct cpu_user *user = object;

	buffer_free(&user->comm);
	free(user->threads.items);
	free(user->threads_before.items);
	free(user);
}

static void end_rest(struct cpu_users *users, struct import *import, struct cpu_user *user)
{
	if (user->rest.dt_ns)
		rows_add(users->rests, (int64_t[]){ import->recording, user->rest.t_ns, user->id,
						    user->rest.dt_ns, user->rest.rss_bytes });
	user->rest.dt_ns = 0;
}

static void extend_rest(struct cpu_users *users, struct import *import, const struct step *step,
			struct cpu_user *user, int64_t rss_bytes)
{
	if (user->rest.next_ns != step->t_ns || user->rest.rss_bytes != rss_bytes)
		end_rest(users, import, user);
	if (!user->rest.dt_ns)
		user->rest.t_ns = step->t_ns;
	user->rest.dt_ns = step->t_ns + 1 - user->rest.t_ns;
	user->rest.rss_bytes = rss_bytes;
	user->rest.next_ns = step->t_ns + step->dt_ns;
}

static void end_minute(struct cpu_users *users, struct import *import, struct cpu_user *user)
{
	int64_t share_ns = user->minute.share_ns;

	end_rest(users, import, user);
	if (user->minute.dt_ns && !import->is_brief)
		rows_add(users->minutes,
			 (int64_t[]){ import->recording, user->minute.t_ns, user->id,
				      user->minute.dt_ns, user->minute.cpu_ns,
				      share_ns ? llround(user->minute.share_area / (double)share_ns)
					       : UNKNOWN,
				      share_ns ? user->minute.peak_ppm : UNKNOWN,
				      user->minute.rss_bytes });
	memset(&user->minute, 0, sizeof(user->minute));
}

static bool parse_stat(struct span note, struct cpu_reading *reading)
{
	int64_t start = proc_value(note, "start:"), user = proc_value(note, "user:");
	int64_t system = proc_value(note, "system:"), rss = proc_value(note, "rss:");

	if (MIN(MIN(start, rss), MIN(user, system)) < 0 || rss >= PAGES_LIMIT ||
	    MAX(start, user + system) >= TICKS_LIMIT)
		return false;
	*reading = (struct cpu_reading){ start * PROCESS_TICK_NS, user + system,
					 proc_value(note, "threads:"), rss };
	return true;
}

static int compare_tids(const void *left, const void *right)
{
	const struct thread_ticks *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

/* Each line is "TID: USER SYSTEM". */
static void parse_threads(struct span note, struct thread_list *threads)
{
	struct span line, word;

	threads->count = 0;
	while (span_next_line(&note, &line)) {
		struct thread_ticks thread = { 0 };
		int64_t ticks;

		if (!span_cut(&line, ':', &word) || span_to_i64(word, &thread.tid) < 0)
			continue;
		while (span_next_word(&line, &word) && span_to_i64(word, &ticks) >= 0 && ticks >= 0)
			thread.ticks = MIN(thread.ticks + MIN(ticks, TICKS_LIMIT), TICKS_LIMIT);
		*APPEND(*threads) = thread;
	}
	if (threads->count)
		qsort(threads->items, threads->count, sizeof(*threads->items), compare_tids);
}

static void rename_user(struct cpu_users *users, struct import *import, struct cpu_user *user)
{
	end_minute(users, import, user);
	user->id = 0;
}

static void take_reading(struct cpu_users *users, struct import *import,
			 const struct record *record)
{
	struct span data = record->kind <= RECORD_NOTE ? record->data : span_of(""), name;
	struct cpu_user *user;
	int pid;

	if (!process_parse_path(span_of(record->name), &pid, &name))
		return;
	user = map_get(&users->by_pid, MAP_KEY(pid));
	if (!user) {
		user = allocate(sizeof(*user));
		user->pid = pid;
		map_put(&users->by_pid, MAP_KEY(user->pid), user);
	}
	if (span_is(name, "stat")) {
		user->has_now = parse_stat(data, &user->now);
	} else if (span_is(name, "task")) {
		parse_threads(data, &user->threads);
		user->threads_changed = true;
	} else if (span_is(name, "comm")) {
		rename_user(users, import, user);
		buffer_set(&user->comm, data);
	}
}

/* The most ticks that one thread used in the interval, or UNKNOWN. */
static int64_t busiest_ticks(const struct cpu_user *user)
{
	const struct thread_list *before = &user->threads_before;
	int64_t all = user->now.ticks - user->before.ticks, most = 0;

	if (!all || (user->now.threads == 1 && user->before.threads == 1))
		return all;
	if (!user->threads.count || !before->count)
		return UNKNOWN;
	for (size_t i = 0; i < user->threads.count; i++) {
		const struct thread_ticks *now = &user->threads.items[i];
		const struct thread_ticks *then =
			bsearch(now, before->items, before->count, sizeof(*now), compare_tids);

		most = MAX(most, now->ticks - (then ? then->ticks : 0));
	}
	return most;
}

/* RETURNING would do this in one statement, but makes a temporary table each time. */
static int64_t id_of(struct import *import, const struct cpu_user *user)
{
	struct value recording = INT(import->recording), pid = INT(user->pid);
	struct value start = INT(user->now.start_ns), comm = SPAN(buffer_span(&user->comm));

	db_run(import->db,
	       "INSERT OR IGNORE INTO stored_processes (recording, pid, start_ns, comm) VALUES (?, ?, ?, ?)",
	       recording, pid, start, comm);
	if (sqlite3_changes(import->db->handle))
		return sqlite3_last_insert_rowid(import->db->handle);
	return db_int(
		import->db,
		"SELECT process FROM stored_processes WHERE (recording, pid, start_ns, comm) = (?, ?, ?, ?)",
		recording, pid, start, comm);
}

static void add_row(struct cpu_users *users, struct import *import, const struct step *step,
		    struct cpu_user *user, int64_t elapsed_ns, int64_t page_size)
{
	int64_t cpu_ns = (user->now.ticks - user->before.ticks) * PROCESS_TICK_NS;
	int64_t rss_bytes = page_size ? user->now.rss_pages * page_size : UNKNOWN;
	int64_t busiest = elapsed_ns < SHARE_LEAST_NS ? UNKNOWN : busiest_ticks(user);
	int64_t ppm = UNKNOWN;

	user->id = user->id ?: id_of(import, user);
	if (user->minute.t_ns / NS_PER_MINUTE != step->t_ns / NS_PER_MINUTE)
		end_minute(users, import, user);
	if (!user->minute.dt_ns) {
		user->minute.t_ns = step->t_ns;
		user->minute.rss_bytes = UNKNOWN;
	}
	if (busiest != UNKNOWN) {
		/* A tick can fall just inside each end of the interval, but no thread exceeds 1. */
		ppm = llround(fmin((double)busiest * PROCESS_TICK_NS / (double)elapsed_ns, 1) *
			      PPM);
		user->minute.share_ns += step->dt_ns;
		user->minute.share_area += (double)ppm * (double)step->dt_ns;
		user->minute.peak_ppm = MAX(user->minute.peak_ppm, ppm);
	}
	user->minute.dt_ns += step->dt_ns;
	user->minute.cpu_ns = MIN(user->minute.cpu_ns + cpu_ns, TIME_LIMIT_NS);
	user->minute.rss_bytes = MAX(user->minute.rss_bytes, rss_bytes);
	if (!cpu_ns && !ppm)
		extend_rest(users, import, step, user, rss_bytes);
	else
		rows_add(users->usage, (int64_t[]){ import->recording, step->t_ns, user->id,
						    step->dt_ns, cpu_ns, ppm, rss_bytes });
}

/* Gives @user a reading for the start of the interval, if there is one. */
static void find_start(struct cpu_users *users, struct import *import, struct cpu_user *user)
{
	if (user->has_before && user->before.start_ns == user->now.start_ns)
		return;
	/* The pid is new, or is now another process's. One that began in the interval began at 0.
	 */
	rename_user(users, import, user);
	user->threads_before.count = 0;
	user->before = (struct cpu_reading){ user->now.start_ns, .threads = 1 };
	user->has_before = user->now.start_ns >= import->start_ns + users->read_ns;
}

static void remember(struct cpu_user *user)
{
	user->before = user->now;
	user->has_before = true;
	if (!user->threads_changed)
		return;
	user->threads_changed = false;
	user->threads_before.count = 0;
	for (size_t i = 0; i < user->threads.count; i++)
		*APPEND(user->threads_before) = user->threads.items[i];
}

void cpu_users_step(struct cpu_users *users, struct import *import, const struct step *step,
		    int64_t read_ns)
{
	int64_t page_size =
		proc_value(snapshot_data(step->snapshot, RECORD_NOTE, "machine"), "page_size:");
	ARRAY(struct cpu_user *) gone = { 0 };
	struct cpu_user *user;

	if (page_size < 0 || page_size > PAGE_SIZE_LIMIT)
		page_size = 0;
	for (size_t i = 0; i < step->count; i++)
		if (step->readings[i].changed)
			take_reading(users, import, &step->readings[i].record);
	for (size_t cursor = 0; (user = map_next(&users->by_pid, &cursor));) {
		if (!user->has_now) {
			*APPEND(gone) = user;
			continue;
		}
		find_start(users, import, user);
		if (step->dt_ns && user->has_before && user->now.ticks >= user->before.ticks)
			add_row(users, import, step, user, read_ns - users->read_ns, page_size);
		remember(user);
	}
	for (size_t i = 0; i < gone.count; i++) {
		end_minute(users, import, gone.items[i]);
		user_free(map_remove(&users->by_pid, MAP_KEY(gone.items[i]->pid)));
	}
	free(gone.items);
	users->read_ns = read_ns;
}

void cpu_users_finish(struct cpu_users *users, struct import *import)
{
	struct cpu_user *user;

	for (size_t cursor = 0; (user = map_next(&users->by_pid, &cursor));)
		end_minute(users, import, user);
	rows_flush(users->usage);
	rows_flush(users->rests);
	rows_flush(users->minutes);
}

void cpu_users_free(struct cpu_users *users)
{
	map_free(&users->by_pid, user_free);
	rows_free(users->usage);
	rows_free(users->rests);
	rows_free(users->minutes);
}
