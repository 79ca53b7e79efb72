#include "capture/sources/gpu/reading.h"

#include "format/gpu/fdinfo.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/*
 * We repeat a read that takes over a hundredth of the interval, over 100 us, and over four times as
 * long as the holder's previous read.
 */
#define SLOW_READ_SHARE 100
#define SLOW_READ_MIN_NS (100 * NS_PER_US)
#define SLOW_READ_FACTOR 4

/* The least time between two reads whose only purpose is to check a holder's client. */
#define RECHECK_NS (500 * NS_PER_MS)

#define FILE_SEARCH_TRIES 3

/* Looks must not keep a READ_SPARINGLY device awake, so they end this long after activity. */
#define SPARING_LOOKS_NS NS_PER_S

/* The error for a descriptor that is still open, but refers to a different client. */
#define CHANGED (-ESTALE)

/* How much a visit does. */
enum depth {
	CHECK_NODE, /* see that it is still open, without entering the driver */
	CHECK_TEXT, /* see that it is still the same client */
	KEEP_TEXT,  /* and keep the text as its spare reading */
	RECORD_TEXT,
};

static bool is_first(const struct holder *holder)
{
	return holder->client && TAILQ_FIRST(&holder->client->holders) == holder;
}

static int check_node(const struct clients *clients, const struct holder *holder)
{
	struct procfs_path link = procfs_path(holder_task(holder), "fd", holder->key.fd);
	dev_t rdev;
	int r = procfs_gpu_node(clients->procfs->fd, link.text, &rdev);

	if (r < 0)
		return r == -ENODEV ? -ENOENT : r;
	return rdev == holder->rdev ? 0 : CHANGED;
}

/* Compares a holder with another holder of its client. Returns as descriptors_compare() does. */
static long compare_with_other(const struct clients *clients, const struct holder *holder)
{
	const struct holder *other;
	long order;

	if (!holder->client || !clients->procfs->ours)
		return -1;
	other = is_first(holder) ? TAILQ_NEXT(holder, in_client)
				 : TAILQ_FIRST(&holder->client->holders);
	if (!other)
		return -1;
	order = descriptors_compare(holder_descriptor(holder), holder_descriptor(other));
	return order > 0 && check_node(clients, other) < 0 ? -1 : order;
}

static int fetch_text(struct clients *clients, struct holder *holder)
{
	struct procfs_path path;
	int fd, r;

	if (holder->held_fd >= 0)
		return procfs_read(holder->held_fd, &clients->text);

	path = procfs_path(holder_task(holder), "fdinfo", holder->key.fd);
	fd = openat(clients->procfs->fd, path.text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	r = procfs_read(fd, &clients->text);
	if (is_first(holder) && fd < clients->hold_below)
		holder->held_fd = fd;
	else
		close(fd);
	return r;
}

static enum identity identity_of(const struct fdinfo_summary *summary, int64_t *number)
{
	*number = summary->has_id ? summary->id : summary->pasid;
	if (summary->has_id)
		return IDENTITY_CLIENT_ID;
	return summary->old_amdgpu && summary->has_pasid && summary->pasid ? IDENTITY_PASID
									   : IDENTITY_FILE;
}

/*
 * Checks that the text is still that of the holder's client. The process may have closed the
 * descriptor and reused its number, and fdinfo then describes the new file.
 */
static int check_text(const struct clients *clients, const struct holder *holder,
		      const struct fdinfo_summary *summary)
{
	int64_t number;
	enum identity identity = identity_of(summary, &number);
	const struct client_key *key;

	/*
	 * With no id to compare, check the node. That also covers the client of an unplugged
	 * device, which stops printing its id.
	 */
	if (!holder->reading || identity == IDENTITY_FILE)
		return check_node(clients, holder);
	key = &holder->client->key;
	if (key->identity != identity || key->number != number)
		return CHANGED;
	/*
	 * Early i915 numbered the clients of each device separately, so the same id with another
	 * inode may be a client of another device.
	 */
	return summary->has_ino && holder->has_ino && summary->ino != holder->ino
		       ? check_node(clients, holder)
		       : 0;
}

static bool text_is_unchanged(const struct clients *clients, const struct holder *holder)
{
	return holder->reading && holder->has_ino &&
	       span_equal(buffer_span(&clients->text), buffer_span(&holder->reading->data));
}

/*
 * Puts each client that has no id into the tree of open files. Any of its holders will do, but we
 * skip those that have been closed since we last saw them.
 */
static int add_known_files(struct clients *clients)
{
	const struct client *client;
	const struct holder *holder;

	TAILQ_FOREACH(client, &clients->all, link) {
		if (client->key.identity != IDENTITY_FILE)
			continue;
		TAILQ_FOREACH(holder, &client->holders, in_client) {
			int64_t file = client->file;
			int r;

			if (check_node(clients, holder) < 0)
				continue;
			r = open_files_add(&clients->files, holder_descriptor(holder), &file);
			if (!r)
				break;
			if (r != -ENOENT)
				return r;
		}
	}
	return 0;
}

static int find_file(struct clients *clients, const struct holder *holder, int64_t *number)
{
	int r = -EAGAIN;

	for (int tries = 0; r == -EAGAIN && tries < FILE_SEARCH_TRIES; tries++) {
		r = clients->files.root ? 0 : add_known_files(clients);
		if (!r)
			r = open_files_add(&clients->files, holder_descriptor(holder), number);
		if (r == -EAGAIN)
			open_files_clear(&clients->files);
	}
	return r;
}

static int join_by_file(struct clients *clients, struct holder *holder)
{
	int64_t number = clients->last_file + 1;
	int r = clients->procfs->ours ? find_file(clients, holder, &number) : 0;

	if (r < 0)
		return r;
	clients->last_file = MAX(clients->last_file, number);
	return holder_join(clients, holder, IDENTITY_FILE, number);
}

static int join_by_text(struct clients *clients, struct holder *holder,
			const struct fdinfo_summary *summary)
{
	int64_t number;
	enum identity identity = identity_of(summary, &number);

	holder->has_ino = summary->has_ino;
	holder->ino = summary->ino;
	/* Without sysfs, this is the first we hear of the driver. */
	if (!holder->device->driver[0])
		device_set_driver(holder->device, summary->driver);
	if (identity != IDENTITY_FILE)
		return holder_join(clients, holder, identity, number);
	return holder->client ? 0 : join_by_file(clients, holder);
}

/* Sets *@moved if the client's busy counters have changed. */
static int apply_text(struct clients *clients, struct holder *holder, bool *moved)
{
	struct fdinfo_summary summary;
	struct client *client;
	int r;

	if (text_is_unchanged(clients, holder))
		return 0;
	fdinfo_summarize(buffer_span(&clients->text), &summary);
	r = check_text(clients, holder, &summary);
	if (!r && !holder->reading)
		r = join_by_text(clients, holder, &summary);
	if (r < 0)
		return r;

	client = holder->client;
	/*
	 * Ignore a text that has no engines, unless it is the first. amdgpu leaves out an engine
	 * that has never worked, and xe now and then leaves out all of them.
	 */
	if (summary.has_engines || !client->has_work) {
		*moved |= client->has_work && summary.work != client->work;
		if (*moved)
			device_note_work(holder->device, clients->source);
		client->work = summary.work;
		client->has_work = true;
	}
	return 0;
}

/*
 * fdinfo has no time stamp, so we use the time of the read. If we were stopped or preempted during
 * the read, that time is uncertain, and a rate computed from it would be wrong.
 */
static bool took_too_long(const struct clients *clients, struct holder *holder, int64_t start_ns)
{
	int64_t limit_ns = clients->source->options->interval_ns / SLOW_READ_SHARE;
	int64_t usual_ns = holder->read_took_ns;

	holder->read_took_ns = now_ns() - start_ns;
	return holder->read_took_ns > MAX(limit_ns, SLOW_READ_MIN_NS) &&
	       holder->read_took_ns > usual_ns * SLOW_READ_FACTOR;
}

static int read_holder(struct clients *clients, struct holder *holder, enum depth depth)
{
	struct source *source = clients->source;
	bool record = depth == RECORD_TEXT, moved = false;
	int64_t start_ns;
	int r;

	do {
		start_ns = now_ns();
		r = fetch_text(clients, holder);
		if (r < 0)
			return r;
		if (!clients->text.size)
			return -EAGAIN; /* a plain file that is being rewritten */
		r = apply_text(clients, holder, &moved);
		if (r < 0)
			return r;
	} while (record && took_too_long(clients, holder, start_ns) &&
		 device_may_read(holder->device, source));

	holder->looked_ns = source->t_ns;
	if (depth == CHECK_TEXT)
		return 0;
	pace_note_read(&holder->client->pace, source, moved);
	buffer_clear(&holder->spare);
	if (!record) {
		buffer_set(&holder->spare, buffer_span(&clients->text));
		holder->spare_ns = now_ns() - source->start_ns;
		return 0;
	}
	source_put(source, RECORD_FILE, holder->name, buffer_span(&clients->text));
	holder->client->read_frame = clients->frame;
	if (!holder->reading)
		holder->reading = snapshot_get(&source->snapshot, holder->name);
	return 0;
}

static int try_visit(struct clients *clients, struct holder *holder, enum depth depth)
{
	int r = 0;

	/*
	 * Check the node before reading in two cases. If some device must not be read freely, the
	 * descriptor's number may have been reused for that one. And in a tree of plain files, the
	 * fdinfo file can remain after its link has gone.
	 */
	if (depth == CHECK_NODE || clients->nodes->has_restricted_device || !clients->procfs->real)
		r = check_node(clients, holder);
	if (r < 0)
		return r;
	if (depth == CHECK_NODE)
		return holder->client ? 0 : join_by_file(clients, holder);
	return read_holder(clients, holder, depth);
}

static void drop_and_walk_again(struct clients *clients, struct holder *holder, int error)
{
	holder->process->needs_walk = true;
	clients->needs_search |= error == CHANGED;
	holder_drop(clients, holder);
}

/* Returns 1 if the holder is still there, 0 if it was dropped, or -ENOMEM. */
static int visit(struct clients *clients, struct holder *holder, enum depth depth)
{
	struct process *process = holder->process;
	enum process_life life = PROCESS_ALIVE;
	int r = try_visit(clients, holder, depth);

	if (clients_release_fds(clients, r))
		r = try_visit(clients, holder, depth);
	if (is_gone(r) || is_denied(r)) {
		/* Perhaps only the thread whose /proc folder we used has exited. Try another. */
		holder_release_fd(holder);
		life = process_examine(process, clients->procfs);
		if (life == PROCESS_MOVED || process->task.tid)
			r = try_visit(clients, holder, depth);
	}
	if (!r || r == -ENOMEM)
		return r ?: 1;
	if (r == -EAGAIN || is_out_of_fds(r)) {
		process->needs_walk |= !holder->reading; /* the next walk will queue it again */
		return 1;
	}
	process->read_failed |= !is_gone(r) && r != CHANGED && life != PROCESS_EMPTY;
	drop_and_walk_again(clients, holder, r);
	return 0;
}

static bool wants_reading(const struct clients *clients, const struct device *device)
{
	return clients->source->between ? device->resumed : device->due;
}

static int64_t next_look_ns(const struct clients *clients, const struct client *client)
{
	const struct holder *holder = TAILQ_FIRST(&client->holders);
	const struct device *device = holder->device;
	int64_t look_ns;

	/* A client that prints no id has no busy counters either. */
	if (!holder->reading || client->key.identity != IDENTITY_CLIENT_ID)
		return FOREVER;
	look_ns = pace_next_ns(&client->pace, clients->source);
	if (device->policy == READ_ALWAYS)
		return look_ns;
	return device->due && look_ns - device->activity_ns < SPARING_LOOKS_NS ? look_ns : FOREVER;
}

int64_t reading_next_look_ns(const struct clients *clients)
{
	const struct client *client;
	int64_t look_ns = FOREVER;

	TAILQ_FOREACH(client, &clients->all, link)
		look_ns = MIN(look_ns, next_look_ns(clients, client));
	return look_ns;
}

/* A client that is due within half of the shortest period shares this look. */
static bool wants_look(const struct clients *clients, const struct client *client)
{
	return clients->source->between &&
	       next_look_ns(clients, client) <= clients->source->t_ns + PACE_FASTEST_NS / 2;
}

int reading_sample(struct clients *clients)
{
	struct client *client, *next;
	int r = 0;

	for (client = TAILQ_FIRST(&clients->all); client && r >= 0; client = next) {
		struct holder *holder = TAILQ_FIRST(&client->holders);

		next = TAILQ_NEXT(client, link);
		/*
		 * A first reading can move the holder to another client, which would change the
		 * list that we are going through. Leave it to the queue.
		 */
		if (wants_reading(clients, holder->device) && !holder->reading)
			holder_enqueue(clients, holder);
		else if (wants_reading(clients, holder->device))
			r = visit(clients, holder, RECORD_TEXT);
		else if (wants_look(clients, client))
			r = visit(clients, holder, KEEP_TEXT);
		else if (!clients->source->between || clients->nodes->closes)
			r = visit(clients, holder, CHECK_NODE);
	}
	return MIN(r, 0);
}

static bool describe_new(struct clients *clients, struct process *process)
{
	while (!process->described &&
	       clients_release_fds(
		       clients, process_describe(process, clients->procfs, clients->source, true)))
		;
	return process->described;
}

/*
 * The three visit_queued functions return 1 if the holder has to stay in the queue, else 0 or
 * -ENOMEM. This one is for a holder that has no reading yet.
 */
static int visit_queued_unread(struct clients *clients, struct holder *holder)
{
	struct device *device = holder->device;
	int r;

	if (!describe_new(clients, holder->process))
		return 1;
	/*
	 * For a new holder, ask the device whether it may be read now. For one that has been
	 * waiting, ask only if the device is due, which saves a read in each frame that it sleeps.
	 */
	if ((!holder->client || device->due) && device_may_read(device, clients->source)) {
		r = visit(clients, holder, RECORD_TEXT);
		return MIN(r, 0);
	}
	r = holder->client ? 1 : visit(clients, holder, CHECK_NODE);
	return r > 0 ? device->policy != READ_NEVER : r;
}

static bool may_recheck(const struct clients *clients, const struct holder *holder)
{
	const struct source *source = clients->source;

	if (holder->device->policy == READ_SPARINGLY && !wants_reading(clients, holder->device))
		return false;
	return source->t_ns - holder->looked_ns >= RECHECK_NS || clients->nodes->opened ||
	       source->last;
}

/*
 * For a holder that has been read before. @same_file says that kcmp has just confirmed that it is
 * the same open file as another holder of its client.
 */
static int visit_queued_known(struct clients *clients, struct holder *holder, bool same_file)
{
	bool record = is_first(holder) && wants_reading(clients, holder->device);
	int r;

	if (record ? holder->client->read_frame == clients->frame : same_file)
		return 0;
	if (!(record || may_recheck(clients, holder)) ||
	    !device_may_read(holder->device, clients->source))
		return 1;
	r = visit(clients, holder, record ? RECORD_TEXT : CHECK_TEXT);
	return MIN(r, 0);
}

static int visit_queued(struct clients *clients, struct holder *holder)
{
	long order = compare_with_other(clients, holder);

	if (order > 0 && holder->client->key.identity == IDENTITY_FILE) {
		drop_and_walk_again(clients, holder, CHANGED);
		return 0;
	}
	return holder->reading ? visit_queued_known(clients, holder, order == 0)
			       : visit_queued_unread(clients, holder);
}

int holders_visit_queued(struct clients *clients)
{
	TAILQ_HEAD(, holder) waiting = TAILQ_HEAD_INITIALIZER(waiting);
	struct holder *holder;
	int r = 0;

	while (r >= 0 && (holder = TAILQ_FIRST(&clients->queue))) {
		holder_dequeue(clients, holder);
		r = visit_queued(clients, holder);
		if (r > 0) {
			holder_dequeue(clients, holder);
			TAILQ_INSERT_TAIL(&waiting, holder, in_queue);
			holder->queued = true;
		}
	}
	TAILQ_CONCAT(&clients->queue, &waiting, in_queue);
	open_files_clear(&clients->files);
	return MIN(r, 0);
}
