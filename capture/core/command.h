/*
 * The wrapped command, which follows "--" on the command line. The recorder forks it before opening
 * or changing anything, so it inherits nothing from us but one environment variable. The child then
 * waits, and runs the command once the first sample has been taken.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Starts as { 0 }, which stands for no command. */
struct command {
	char **argv;
	pid_t pid; /* 0 once it has been waited for */
	int fd;
	int status; /* as a shell would give it */
	int signal; /* that it died of, or 0 */
};

/*
 * Forks the child. @stdout_taken says that the recording goes to stdout, in which case the
 * command's stdout is sent to stderr. A failure has been reported.
 */
int command_prepare(struct command *command, char **argv, bool stdout_taken);
/* Lets the child run the command. If that fails, prints why and sets the status to 126 or 127. */
int command_release(struct command *command);
/* Makes the child exit without running the command. */
void command_cancel(struct command *command);
/* Whether there is a command, and it has not exited yet. */
bool command_is_running(struct command *command);
