/* Gives any bytes to the parsers of format/log/ and format/system/, and to the log's redaction. */
#include "analyze/sources/log/privacy.h"
#include "format/log/messages.h"
#include "format/system/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span text = { (const char *)data, size };
	struct rewriter rewriter = { 0 };
	struct buffer out = { 0 };
	struct task_usage usage;
	struct cpu_ticks ticks;
	struct log_match match;
	struct kmsg_line line;

	proc_value(text, "some");
	proc_parse_cpu(text, &ticks);
	proc_parse_task(text, &usage);
	log_redact_rules[0].rewrite(&rewriter, text);
	while (kmsg_next(&text, &line)) {
		kmsg_device(&line);
		log_message_find(line.text, &match);
		kmsg_unescape(&out, line.text);
		kmsg_hide_addresses(&out, line.text);
	}
	buffer_free(&out);
	rewriter_free(&rewriter);
	return 0;
}
