#include "capture/core/signals.h"

#include "capture/core/clock.h"
#include "capture/core/message.h"
#include "capture/core/source.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t stopping;
static atomic_bool failed;

static void restore_and_die(int number)
{
	sources_restore_settings();
	raise(number);
}

static void find_stopping_signals(void)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGTSTP,
					SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ };
	static const int faults[] = FAULT_SIGNALS;
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND }, old;

	sigfillset(&stopping);
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		sigdelset(&stopping, harmless[i]);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		sigdelset(&stopping, faults[i]);
		if (sigaction(faults[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(faults[i], &action, NULL);
	}
	/*
	 * A signal that our parent ignored stays ignored, as nohup expects. SIGINT is the
	 * exception: a shell script ignores it for every background job, without being asked.
	 */
	for (int number = 1; number < NSIG; number++)
		if (number != SIGINT && sigaction(number, NULL, &old) == 0 &&
		    old.sa_handler == SIG_IGN)
			sigdelset(&stopping, number);
}

int signals_open(void)
{
	sigset_t watched, blocked;
	int fd;

	find_stopping_signals();
	watched = stopping;
	sigaddset(&watched, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	/* Let the write fail instead, with an errno to report. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	blocked = watched;
	/* A blocked SIGCONT still continues us, and stays pending for signals_continued(). */
	sigaddset(&blocked, SIGCONT);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? fail(-errno, "cannot watch signals: %s", strerror(errno)) : fd;
}

int signals_read(int fd)
{
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return (int)info.ssi_signo;
	return 0;
}

bool signals_pending(void)
{
	sigset_t pending;

	sigpending(&pending);
	sigandset(&pending, &pending, &stopping);
	return !sigisemptyset(&pending);
}

bool signals_continued(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCONT);
	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == SIGCONT;
}

void signals_die_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
}

void signals_raise_failure(void)
{
	failed = true;
	kill(getpid(), SIGCHLD);
}

bool signals_failed(void)
{
	return failed;
}
