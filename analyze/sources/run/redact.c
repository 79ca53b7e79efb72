/* What a redacted recording keeps of the machine's identity, the clocks and the marks. */
#include "analyze/sources/run/redact.h"

#include "analyze/module.h"

static void rewrite_host(struct rewriter *rewriter, struct span text)
{
	rewrite_alias(rewriter, "host", span_trim(text));
	rewrite_add(rewriter, "\n");
}

static void rewrite_boot_id(struct rewriter *rewriter, struct span text)
{
	rewrite_alias(rewriter, "boot", span_trim(text));
	rewrite_add(rewriter, "\n");
}

static void rewrite_mark(struct rewriter *rewriter, struct span text)
{
	rewrite_alias(rewriter, "phase", text);
}

/* A source's status is a message, which may quote the user's paths and events. */
static void rewrite_source_note(struct rewriter *rewriter, struct span text)
{
	rewrite_lines(rewriter, text, (const char *[]){ "errno:", NULL });
	rewrite_add(rewriter, "status: (redacted)\n");
}

/* A source that is left out leaves no note either. */
static bool is_note_of_kept_source(const char *name)
{
	struct span source = span_of(name);
	const struct module *module =
		span_eat(&source, "source/") ? module_named(source.data) : NULL;

	return module && module != modules[SOURCE_RUN] && module->redact_rules;
}

const struct redact_rule run_redact_rules[] = {
	{ RECORD_FILE, "/proc/sys/kernel/hostname", rewrite_host },
	{ RECORD_FILE, "/proc/sys/kernel/random/boot_id", rewrite_boot_id },
	{ RECORD_FILE, "/proc/sys/kernel/osrelease" },
	{ RECORD_NOTE, "recorder", KEEP_LINES("version:", "arch:", "interval_ns:") },
	{ RECORD_NOTE, "source/*", rewrite_source_note, .fits = is_note_of_kept_source },
	{ RECORD_NOTE, "devcoredump", KEEP_LINES("name: devcd") },
	{ RECORD_NOTE, "devcoredump/devcd" GLOB_NUMBER,
	  KEEP_LINES("device:", "driver:", "class:", "earlier:") },
	{ RECORD_NOTE, "running", KEEP_LINES(NULL) },
	{ RECORD_CLOCK, "clock" },
	{ RECORD_MARK, "phase", rewrite_mark },
	{ RECORD_WORK, "work" },
	{ 0 },
};
