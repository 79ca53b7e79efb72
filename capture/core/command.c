#include "capture/core/command.h"

#include "capture/core/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * Runs in the child. It waits for one byte from the recorder, and then calls exec. If that fails,
 * it sends back the errno. If it works, the socket closes, and the recorder reads end of file.
 */
_Noreturn static void wait_and_run(char **argv, int fd, bool stdout_taken)
{
	int error;
	char go;

	if (read(fd, &go, 1) != 1)
		_exit(125);
	if (stdout_taken)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], argv);
	error = errno;
	send(fd, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? 127 : 126);
}

int command_prepare(struct command *command, char **argv, bool stdout_taken)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (pid = fork()) < 0)
		return fail(-errno, "cannot start %s: %s", argv[0], strerror(errno));
	close(ends[pid ? 1 : 0]);
	if (!pid)
		wait_and_run(argv, ends[1], stdout_taken);
	*command = (struct command){ argv, pid, ends[0] };
	return 0;
}

static bool reap(struct command *command, int flags)
{
	int status = 0;

	if (!waitpid(command->pid, &status, flags))
		return false;
	command->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	command->status = command->signal ? 128 + command->signal : WEXITSTATUS(status);
	command->pid = 0;
	return true;
}

int command_release(struct command *command)
{
	int error = 0;
	bool failed;

	if (!command->pid)
		return 0;
	failed = send(command->fd, "", 1, MSG_NOSIGNAL) == 1 &&
		 read(command->fd, &error, sizeof(error)) == sizeof(error);
	close(command->fd);
	if (!failed)
		return 0;
	reap(command, 0);
	return fail(-error, "cannot run %s: %s", command->argv[0], strerror(error));
}

void command_cancel(struct command *command)
{
	if (!command->pid)
		return;
	close(command->fd);
	reap(command, 0);
}

bool command_is_running(struct command *command)
{
	return command->pid && !reap(command, WNOHANG);
}
