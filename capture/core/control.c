#include "capture/core/control.h"

#include "capture/core/clock.h"
#include "capture/core/message.h"
#include "capture/output/file.h"
#include "capture/output/ring_files.h"
#include "capture/output/ring_save.h"
#include "format/container/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define REQUEST_WAIT_MS 1000
#define ANSWER_WAIT_MS 30000
/* How long to keep trying: a recorder that has just started has not written its run's id yet. */
#define START_WAIT_NS NS_PER_S
#define DONE '+'
#define REFUSED '-'

struct address {
	struct sockaddr_un name;
	socklen_t size;
};

static struct address address_of(const char *run)
{
	struct address address = { { AF_UNIX } };
	int size = snprintf(address.name.sun_path + 1, sizeof(address.name.sun_path) - 1,
			    "pcap-rec/%.32s", run);

	address.size = offsetof(struct sockaddr_un, sun_path) + 1 + size;
	return address;
}

static bool peer_is(int fd, uid_t owner)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (!peer.uid || peer.uid == geteuid() || peer.uid == owner);
}

static ssize_t receive(int fd, char *bytes, size_t size, int wait_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, wait_ms) > 0 ? recv(fd, bytes, size, 0) : -1;
}

static bool send_text(int fd, char first, const char *text)
{
	struct iovec parts[] = { { &first, 1 }, { (char *)text, strlen(text) } };

	return sendmsg(fd, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 }, MSG_NOSIGNAL) > 0;
}

int control_listen(const struct run *run)
{
	struct address address = address_of(run_name(run).text);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address.name, address.size) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return fail(-errno, "cannot listen for --mark: %s", strerror(errno));
	return fd;
}

bool control_accept(int listener, struct request *request)
{
	ssize_t size;

	request->fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (request->fd < 0)
		return false;
	if (!peer_is(request->fd, file_owner())) {
		control_answer(request, false, "the recorder belongs to another user");
		return false;
	}
	size = receive(request->fd, request->bytes, sizeof(request->bytes), REQUEST_WAIT_MS);
	if (size < 1) {
		close(request->fd);
		return false;
	}
	request->type = (uint8_t)request->bytes[0];
	request->text = (struct span){ request->bytes + 1, size - 1 };
	return true;
}

void control_answer(struct request *request, bool done, const char *text)
{
	send_text(request->fd, done ? DONE : REFUSED, text);
	close(request->fd);
}

/* Reads the id of the run that is being written to a file or ring, and the file's owner. */
static int identify(const char *output, struct run_name *name, uid_t *owner)
{
	int fd = open(output, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC), r = -ENODATA;
	char bytes[CHUNK_HEADER_SIZE];
	struct chunk_header header;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (S_ISDIR(status.st_mode)) {
		int folder_fd = fd;

		fd = ring_open_newest(folder_fd);
		close(folder_fd);
		if (fd < 0)
			return fd;
	}
	if (pread(fd, bytes, sizeof(bytes), 0) == sizeof(bytes) &&
	    chunk_header_load(&header, bytes) && fstat(fd, &status) == 0) {
		*name = run_name(&header.run);
		*owner = status.st_uid;
		r = 0;
	}
	close(fd);
	return r;
}

static int try_connect(const char *output)
{
	struct run_name name = { "" };
	struct address address;
	uid_t owner = file_owner();
	int fd, r = output ? identify(output, &name, &owner) : 0;

	if (r < 0)
		return r;
	address = address_of(output ? name.text : getenv(CONTROL_VARIABLE));
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&address.name, address.size) < 0)
		r = -errno;
	else if (!peer_is(fd, owner))
		r = -EACCES;
	if (r < 0)
		close(fd);
	return r < 0 ? r : fd;
}

static int connect_to_recorder(const char *output)
{
	int64_t deadline_ns = deadline_in(START_WAIT_NS);
	int fd;

	if (!output && !getenv(CONTROL_VARIABLE))
		return fail(-EINVAL,
			    "which recorder? Name its output with -o, or run inside its command");
	while ((fd = try_connect(output)) < 0 && fd != -EACCES && output &&
	       deadline_in(0) < deadline_ns)
		poll(NULL, 0, 20);
	if (fd >= 0)
		return fd;
	if (!output)
		return fail(fd, "cannot reach the recorder of this command: %s",
			    fd == -ECONNREFUSED ? "it has stopped" : strerror(-fd));
	if (fd == -ECONNREFUSED || fd == -ENODATA)
		return fail(fd, "no recorder is writing %s", output);
	return fail(fd, "cannot reach the recorder of %s: %s", output, strerror(-fd));
}

/* Leaves the text of the answer at @answer + 1. */
static int ask(const char *output, enum request_type type, const char *text,
	       char answer[PATH_MAX + 2])
{
	int fd = connect_to_recorder(output);
	ssize_t size;

	if (fd < 0)
		return fd;
	send_text(fd, type, text);
	/*
	 * The recorder may refuse us and close without reading the request. Our first read then
	 * fails with ECONNRESET, and the second gets the refusal.
	 */
	size = receive(fd, answer, PATH_MAX + 1, ANSWER_WAIT_MS);
	if (size < 0 && errno == ECONNRESET)
		size = receive(fd, answer, PATH_MAX + 1, 0);
	close(fd);
	if (size < 1)
		return fail(-EIO, "the recorder did not answer");
	answer[size] = '\0';
	return answer[0] == DONE ? 0 : fail(-EPERM, "%s", answer + 1);
}

/* The requesting process copies the ring, with its own rights and at no cost to the recorder. */
static int save(const char *ring, const struct options *options)
{
	int folder_fd = open(ring, O_RDONLY | O_DIRECTORY | O_CLOEXEC), fd, r;

	file_raise_limit();
	if (folder_fd < 0)
		return fail(-errno, "cannot read the ring %s: %s", ring, strerror(errno));
	fd = file_open_output(options->save, options->force);
	r = fd < 0 ? fd : ring_save(folder_fd, fd);
	close(folder_fd);
	if (fd < 0)
		return fd;
	if (r < 0)
		file_discard(options->save, fd);
	if (close(fd) < 0 && r >= 0)
		r = -errno;
	return r < 0 ? fail(r, "cannot save to %s: %s", options->save, strerror(-r)) : 0;
}

int control_send(const struct options *options)
{
	char answer[PATH_MAX + 2];
	int r = 0;

	/* Work comes first: it was done in the phase that the mark ends. */
	if (options->work)
		r = ask(options->output, REQUEST_WORK, options->work, answer);
	if (r >= 0 && options->mark)
		r = ask(options->output, REQUEST_MARK, options->mark, answer);
	if (r < 0 || !options->save)
		return r;
	r = ask(options->output, REQUEST_SAVE, "", answer);
	/*
	 * Prefer the caller's -o to the path in the answer. The ring may have been renamed, or the
	 * recorder may be in another mount namespace.
	 */
	return r < 0 ? r : save(options->output ?: answer + 1, options);
}
