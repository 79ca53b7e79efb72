#include "analyze/base/message.h"

#include "format/base/escape.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_EVERY_NS (200 * NS_PER_MS)

static bool progress_shown;
static int64_t progress_due_ns; /* 0 before the first call */
static void (*message_listener)(const char *text);

static struct buffer __attribute__((format(printf, 1, 0)))
format_safely(const char *format, va_list args)
{
	struct buffer text = { 0 }, safe = { 0 };

	buffer_vprintf(&text, format, args);
	escape_terminal(&safe, buffer_span(&text));
	buffer_free(&text);
	return safe;
}

void message(const char *format, ...)
{
	struct buffer text;
	va_list args;

	va_start(args, format);
	text = format_safely(format, args);
	va_end(args);
	if (message_listener) {
		message_listener(buffer_text(&text));
	} else {
		progress_end();
		fflush(stdout);
		fprintf(stderr, "pcap-an: %s\n", buffer_text(&text));
	}
	buffer_free(&text);
}

void message_divert(void (*listener)(const char *text))
{
	message_listener = listener;
}

/* A background job must not show progress, which would overwrite the shell's prompt. */
static bool owns_terminal(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

bool progress_is_due(void)
{
	if (!progress_due_ns)
		progress_due_ns = monotonic_ns() + NS_PER_S;
	return monotonic_ns() >= progress_due_ns;
}

void progress_note(const char *format, ...)
{
	struct buffer text;
	va_list args;

	if (!progress_is_due())
		return;
	progress_due_ns = monotonic_ns() + PROGRESS_EVERY_NS;
	if (!owns_terminal())
		return;
	va_start(args, format);
	text = format_safely(format, args);
	va_end(args);
	fprintf(stderr, "\r\033[Kpcap-an: %s", buffer_text(&text));
	buffer_free(&text);
	progress_shown = true;
}

void progress(const char *what, double share)
{
	progress_note("%s, %.0f %%", what, 100 * share);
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
