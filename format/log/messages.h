/*
 * The table of kernel messages that tell of an incident. The recorder keeps the lines that match
 * it, and the analyzer matches them again, so a row that is added later also explains old
 * recordings.
 */
#pragma once

#include "format/log/kmsg.h"

#define LOG_MESSAGES_MOST 128

enum event_kind {
	EVENT_NONE, /* the line is recorded, but is no incident of its own */
	EVENT_GPU_HANG,
	EVENT_GPU_RESET,
	EVENT_GPU_FAULT,
	EVENT_CRASH_DUMP,
	EVENT_PCIE_ERROR,
	EVENT_LINK_DOWN,
	EVENT_DEVICE_LOST,
	EVENT_OOM_KILL,
	EVENT_THERMAL,
	EVENT_KINDS,
};

/* As in the view kernel_events. */
const char *event_kind_name(enum event_kind kind);

enum log_message_flag {
	/* Nothing need have broken: the error was corrected, say, or a cable was pulled. */
	LOG_HARMLESS = 1 << 0,
	/* The driver always resets the GPU after this message, and prints nothing about that. */
	LOG_THEN_RESETS = 1 << 1,
	/* A command line follows what the pattern matches, so the recorder cuts the line there. */
	LOG_CUT = 1 << 2,
};

struct log_message {
	enum event_kind kind;
	/*
	 * Matches from the start of the text, which may go on after it. A placeholder reaches up to
	 * the first occurrence of the text that follows it in the pattern:
	 *
	 *   %s  any words of the kernel's own    %p  the process's pid
	 *   %n  a decimal number                 %c  the process's name
	 *   %d  a PCI address without function   %t  a thread's name
	 *
	 * `cut --redact` keeps only what was matched, with aliases for %c and %t.
	 */
	const char *pattern;
	unsigned flags;
	const char *optional; /* a pattern that may follow */
	const char *meaning;  /* what the kernel's words leave unsaid, or NULL */
};

struct log_match {
	const struct log_message *message;
	size_t index;		  /* of the message in the table */
	struct span text;	  /* the part of the line's text that was matched */
	struct span comm, thread; /* within @text; .data is NULL if the line has none */
	struct span pci_slot;
	int64_t pid; /* 0 if the line has none */
};

/* Finds the first row that matches a line's text. */
bool log_message_find(struct span text, struct log_match *match);

static inline bool log_message_is_fault(const struct log_message *message)
{
	return message->kind != EVENT_NONE && !(message->flags & LOG_HARMLESS);
}
