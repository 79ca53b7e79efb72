#include "analyze/top/own_recorder.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* As in htop. The recorder writes such rare samples at once, so the screen is under 2 s behind. */
#define INTERVAL "1.5s"

/* It is found as pcap-an was: in the same folder if that was named, and else in PATH. */
static int spawn(pid_t *pid, int recording, int messages, struct buffer *path)
{
	char *const words[] = { (char *)"pcap-rec", (char *)"--quiet", (char *)"--output=-",
				(char *)"--interval=" INTERVAL, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	int error;

	buffer_printf(path, "%.*spcap-rec",
		      (int)(program_invocation_short_name - program_invocation_name),
		      program_invocation_name);
	need_memory(!posix_spawn_file_actions_init(&files) && !posix_spawnattr_init(&attributes));
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&files, recording, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, messages, STDERR_FILENO);
	/* In a process group of its own, it records on through Ctrl-Z. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	error = posix_spawnp(pid, buffer_text(path), &files, &attributes, words, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return -error;
}

struct feed *own_recorder_start(struct own_recorder *recorder)
{
	int recording[2], messages[2], r;
	struct buffer path = { 0 };

	if (pipe2(recording, O_CLOEXEC) < 0 || pipe2(messages, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail(NULL, "cannot make a pipe: %s", strerror(errno));
	r = spawn(&recorder->pid, recording[1], messages[1], &path);
	close(recording[1]);
	close(messages[1]);
	recorder->messages = messages[0];
	if (r < 0) {
		message("cannot start %s: %s; install it, or name a recording", buffer_text(&path),
			strerror(-r));
		recorder->pid = 0;
		close(recording[0]);
	}
	buffer_free(&path);
	return r < 0 ? NULL : feed_of_pipe(recording[0], "the recorder's output");
}

void own_recorder_tell(const struct own_recorder *recorder)
{
	char text[4096];
	ssize_t size;

	while (recorder->pid && (size = read(recorder->messages, text, sizeof(text))) > 0)
		fwrite(text, 1, size, stderr);
}

void own_recorder_stop(struct own_recorder *recorder)
{
	if (recorder->pid) {
		kill(recorder->pid, SIGTERM);
		waitpid(recorder->pid, NULL, 0);
	}
	if (recorder->messages >= 0)
		close(recorder->messages);
}
