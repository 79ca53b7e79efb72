/*
 * The GPU model turns the records of the gpu source into the tables of schema.sql. This file holds
 * the state that its parts share. docs/gpu.md states the rules as a user sees them, and
 * docs/glossary.md defines client, holder, engine, sample, interval and gap.
 *
 * Data flows down this list. A file includes and calls only files that are below it.
 *
 *   model.c            takes each frame, and hands each record to the file that understands it
 *   totals.c           computes the totals and `summary` from the stored rows, at the end
 *   memory_peaks.c     finds the peak of each program's memory, at the end
 *   unattributed.c     finds the load that no client explains, at the end
 *   load_summary.c     adds what devices' own loads tell to `summary`
 *   visibility.c       follows which processes the recorder could not look into
 *   kfd.c              adds what ROCm's driver tells of a process to that process's client
 *   holder.c           follows processes and descriptors, and finds the client of each fdinfo
 *   miscounts.c        looks for signs that a driver's own count is off
 *   client_fdinfo.c    hands each line of a client's fdinfo to an engine, a region or a key
 *   client.c           creates clients, finds them again, and stores them when they are gone
 *   fdinfo_cache.c     finds the lines of an fdinfo that changed
 *   levels.c           stores a client's memory and other keys
 *   -- Nothing below here parses fdinfo or knows of descriptors. --
 *   accounting.c       decides which intervals a client's readings cover
 *   loose_ends.c       marks the time in which a client may have done work that no reading shows
 *   engine_counters.c  turns the counters of one client and engine into an amount of work
 *   usage.c            shares that work out among the intervals, and stores the spans
 *   work_rows.c        stores each interval's share
 *   minute_sums.c      sums the spans of each minute
 *   problems.c         words the `problems` rows
 *   account.h          a client's accounting state, which the files above share
 *   sensors.c          reads the devices' sysfs files
 *   device.c           devices, their engines and their clocks
 *   load.c, throttling.c: store a device's own load, and its throttle causes
 *   identity.c         stores each GPU's model
 *   busy_counter.c, ticks.c, sample_history.c, named.c: small helpers
 *
 * A *block* is a group of consecutive intervals that lie in one minute of the run and in one phase,
 * and in which the recorder could see equally much (see stored_gpu_blocks). Sums are stored for
 * each block, so that a query over hours need not visit every sample. A block is named by its
 * start, `block_ns`.
 */
#pragma once

#include "analyze/replay/sensors.h"
#include "analyze/sources/gpu/model/minute_sums.h"
#include "analyze/sources/gpu/model/named.h"
#include "analyze/sources/gpu/model/sample_history.h"
#include "analyze/sources/gpu/model/work_rows.h"

#include <stdlib.h>

struct gpu {
	struct import *import;
	const struct step *step; /* the present frame; NULL after the last one */

	/*
	 * The present frame is the first one, or the first after a gap. It closes no interval, so
	 * its readings are only a starting point.
	 */
	bool starting;
	int64_t now_ns;		   /* the time of the present frame */
	int64_t record_ns;	   /* the time of the record that is being read */
	int64_t sample_ns;	   /* the time of the latest sample before that frame */
	int64_t unbroken_since_ns; /* the time of the first sample since the last gap */
	struct sample_history history;

	struct named_list devices; /* of struct gpu_device */
	struct sensors sensors;
	unsigned asleep_bits_used; /* how many devices have been given an asleep_bit */

	struct map processes, holders, clients_by_key;
	/* The present frame has a record under /proc that is not an fdinfo. */
	bool processes_changed;
	/* In order of arrival. A client stays here for a while after its last holder has gone. */
	ARRAY(struct gpu_client *) clients;
	bool has_shared_clients; /* some client has more than one row in gpu_holders */
	/* The last numbers given out. Devices and engines are numbered together. */
	int64_t clients_made, devices_and_engines_made, holders_made;

	ARRAY(struct kfd_user *) kfd_users;
	bool kfd_was_read; /* since the last sample */

	struct work_rows *work_rows;
	struct minute_sums minute_sums;
	struct buffer scratch;
};

/* Turns @number, which is unique in this run, into an id that is unique in the database. */
static inline int64_t gpu_id(const struct gpu *gpu, int64_t number)
{
	return (gpu->import->recording - 1) * 1000000000 + number;
}

/* Replaces the allocated string *@text, which may be NULL, unless @value is empty. */
static inline void gpu_update_text(char **text, struct span value)
{
	if (!value.size || (*text && span_is(value, *text)))
		return;
	free(*text);
	*text = copy_text(value);
}

/* Adds a `problems` row for the time from @from_ns to @to_ns. The rest is as for printf(). */
#define gpu_problem(gpu, kind, from_ns, to_ns, ...) \
	import_problem((gpu)->import, SOURCE_GPU, kind, from_ns, (to_ns) - (from_ns), __VA_ARGS__)
