/*
 * The wrapped command. It is forked before the recorder opens or changes anything and held until
 * the first sample is taken, so it inherits nothing of ours but one environment variable.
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

/* With @stdout_taken, its output goes to stderr. A failure has been reported. */
int command_prepare(struct command *command, char **argv, bool stdout_taken);
/* Lets it run. If it cannot, says why and sets its status to 126 or 127. */
int command_release(struct command *command);
/* Ends it before it has run. */
void command_cancel(struct command *command);
/* Whether there is one that still runs. */
bool command_is_running(struct command *command);
