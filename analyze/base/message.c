#include "analyze/base/message.h"

#include "format/base/escape.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_EVERY_NS (200 * NS_PER_MS)

static bool progress_shown;
static int64_t progress_due_ns; /* 0 before the first call */

void message(const char *format, ...)
{
	struct buffer text = { 0 }, safe = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	escape_terminal(&safe, buffer_span(&text));
	progress_end();
	fflush(stdout);
	fprintf(stderr, "pcap-an: %s\n", buffer_text(&safe));
	buffer_free(&text);
	buffer_free(&safe);
}

/* A background job must not show progress, which would overwrite the shell's prompt. */
static bool owns_terminal(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

bool progress_is_due(void)
{
	if (!progress_due_ns)
		progress_due_ns = now_ns() + NS_PER_S;
	return now_ns() >= progress_due_ns;
}

void progress(const char *what, double share)
{
	if (!progress_is_due())
		return;
	progress_due_ns = now_ns() + PROGRESS_EVERY_NS;
	if (!owns_terminal())
		return;
	fprintf(stderr, "\r\033[Kpcap-an: %s, %.0f %%", what, 100 * share);
	progress_shown = true;
}

void progress_forbid(void)
{
	progress_due_ns = INT64_MAX;
}

void progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
