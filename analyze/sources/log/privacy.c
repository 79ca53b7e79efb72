#include "analyze/sources/log/privacy.h"

#include "analyze/sources/gpu/redact.h"
#include "format/log/messages.h"

/* Copies @rest up to a name within it, and then the name's alias. */
static void replace_name(struct rewriter *rewriter, struct span *rest, struct span name)
{
	struct buffer plain = { 0 };

	if (!name.data)
		return;
	rewrite_up_to(rewriter, rest, name);
	kmsg_unescape(&plain, name);
	gpu_rewrite_process(rewriter, buffer_span(&plain));
	buffer_free(&plain);
}

/* Only the table knows where a line has names. So all text that it does not match is left out. */
static void rewrite_log(struct rewriter *rewriter, struct span lines)
{
	struct kmsg_line line;
	struct log_match match;

	while (kmsg_next(&lines, &line)) {
		struct span device = kmsg_device(&line);

		if (!line.from_kernel)
			continue;
		buffer_printf(&rewriter->out, "%u,%lld,%lld,-;", line.level,
			      (long long)line.sequence, (long long)(line.time_ns / NS_PER_US));
		if (log_message_find(line.text, &match)) {
			replace_name(rewriter, &match.text, match.comm);
			replace_name(rewriter, &match.text, match.thread);
			rewrite_unchanged(rewriter, match.text);
		} else {
			rewrite_add(rewriter, "(redacted)");
		}
		rewrite_add(rewriter, "\n");
		if (device.size)
			buffer_printf(&rewriter->out, " DEVICE=+device:%.*s\n", SPAN_ARGS(device));
	}
}

const struct redact_rule log_redact_rules[] = {
	{ RECORD_FILE, KMSG_NEW, rewrite_log },
	{ RECORD_FILE, KMSG_EARLIER, rewrite_log },
	{ RECORD_NOTE, KMSG_SKIPPED, KEEP_LINES("lost:", "storm:") },
	{ 0 },
};

static void find_in_log(struct identifier_list *list, struct span lines)
{
	struct kmsg_line line;
	struct log_match match;

	while (kmsg_next(&lines, &line)) {
		if (log_message_find(line.text, &match)) {
			identifier_list_add(list, match.comm);
			identifier_list_add(list, match.thread);
		} else if (!span_is(line.text, "(redacted)")) {
			identifier_list_add(
				list, span_of("drivers' warnings (see the view kernel_messages)"));
		}
	}
}

const struct identifier log_identifiers[] = {
	{ 600, "in the log", "*", .find = find_in_log },
	{ 0 },
};
