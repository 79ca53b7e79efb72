/*
 * Clients and their holders. A client is one open of a device, and a holder is one descriptor, in
 * one process, that refers to it. scan.c finds the holders, and reading.c finds out which client
 * each belongs to.
 */
#pragma once

#include "capture/sources/gpu/client_ids.h"
#include "capture/sources/gpu/nodes.h"
#include "capture/sources/gpu/open_files.h"
#include "capture/sources/gpu/pace.h"
#include "capture/sources/gpu/process.h"

/* What tells a client from the others of its device, best first. */
enum identity {
	IDENTITY_CLIENT_ID,
	IDENTITY_PASID, /* amdgpu before Linux 5.19 */
	IDENTITY_FILE,	/* our own number for an open file */
};

/* This must have no padding, since its bytes are the key of a map. */
struct client_key {
	uint64_t device, identity;
	int64_t number;
};

struct client {
	TAILQ_ENTRY(client) link;
	struct client_key key;
	int64_t file; /* the "file:" in its holders' notes; 0 if it has a client id */
	TAILQ_HEAD(, holder) holders; /* the first is the one that is read */
	/* The sum of its busy counters at the last reading. It moves when the client works. */
	uint64_t work;
	bool has_work;
	uint64_t read_frame;
	struct pace pace;
};

struct holder {
	struct process *process;
	struct holder_key {
		int pid, fd; /* for a lone thread (threads.h), @pid is the thread's id */
	} key;
	dev_t rdev;
	struct device *device;
	struct client *client; /* NULL until it is first visited */
	LIST_ENTRY(holder) in_process;
	TAILQ_ENTRY(holder) in_client, in_queue;
	bool queued;
	bool seen_in_walk; /* the walk under way has found it */

	int held_fd;		     /* our own open descriptor of its fdinfo, or -1 */
	const struct entry *reading; /* the last one recorded, or NULL */
	bool has_ino;
	int64_t ino;
	int64_t read_took_ns;
	int64_t looked_ns; /* when its text was last fetched */
	/*
	 * The text of a look since its last recorded reading, and when that was. It is recorded
	 * only if the holder goes before the next sample, which would supersede it.
	 */
	struct buffer spare;
	int64_t spare_ns;
	char name[40]; /* the name of its readings: /proc/PID/fdinfo/FD */
};

struct clients {
	struct source *source;
	struct procfs *procfs;
	struct nodes *nodes;
	struct map by_key, holders;
	TAILQ_HEAD(, client) all;
	TAILQ_HEAD(, holder) queue; /* the holders that wait for a visit; see reading.h */
	uint64_t frame;
	/*
	 * A client lost its last holder, or a descriptor became another client. The client may have
	 * been passed to another process, so a thorough scan is due.
	 */
	bool needs_search;
	int found, lost; /* how many clients came and went in this frame */
	struct client_ids ids;

	struct open_files files;
	int64_t last_file;
	int hold_below; /* we keep an fdinfo open only if our descriptor is below this */
	struct buffer text;
};

void clients_init(struct clients *clients, struct source *source, struct procfs *procfs,
		  struct nodes *nodes);
/* Call it before freeing the processes. */
void clients_free(struct clients *clients);

/* Notes that a walk has found this descriptor, and queues its holder. Returns 0 or -ENOMEM. */
int clients_found(struct clients *clients, struct process *process, struct holder_key key,
		  dev_t rdev);
/* Drops the process's holders that were not found since the last call. */
void clients_end_walk(struct clients *clients, struct process *process);

void holder_enqueue(struct clients *clients, struct holder *holder);
void holder_dequeue(struct clients *clients, struct holder *holder);
/* Makes it a holder of this client, new or known, and records its note: 0 or -ENOMEM. */
int holder_join(struct clients *clients, struct holder *holder, enum identity identity,
		int64_t number);
/* Records that it has gone, and frees it. */
void holder_drop(struct clients *clients, struct holder *holder);
void holder_release_fd(struct holder *holder);
/*
 * If @error says that descriptors have run out, closes every fdinfo that we hold open, and holds
 * fewer in future. Returns whether it closed any, so that the caller can try again.
 */
bool clients_release_fds(struct clients *clients, int error);

/* The task whose table has the holder's descriptor. */
static inline struct task holder_task(const struct holder *holder)
{
	struct task task = holder->process->task;

	return holder->key.pid == task.pid ? task : (struct task){ task.pid, holder->key.pid };
}

static inline struct descriptor holder_descriptor(const struct holder *holder)
{
	return (struct descriptor){ holder_task(holder), holder->key.fd };
}
