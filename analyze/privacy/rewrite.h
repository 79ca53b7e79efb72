/* Copies of recorded texts that keep the figures and lose the names. */
#pragma once

#include "format/base/buffer.h"
#include "format/base/map.h"

/* Names are numbered within their class, by first appearance. */
enum alias_class {
	ALIAS_HOST,
	ALIAS_BOOT,
	ALIAS_PROCESS,
	ALIAS_CLIENT,
	ALIAS_CGROUP,
	ALIAS_INTERFACE,
	ALIAS_PHASE,
	ALIAS_EVENT,
	ALIAS_TEXT,
	ALIAS_CLASSES,
};

/* Starts as { 0 }. Any failed allocation shows in out.failed. */
struct rewriter {
	struct map aliases[ALIAS_CLASSES];
	struct buffer out;
};

void rewriter_free(struct rewriter *rewriter);

/* Each appends its version of @text to rewriter->out. */
typedef void rewrite(struct rewriter *rewriter, struct span text);

rewrite rewrite_unchanged, rewrite_host, rewrite_boot_id, rewrite_mark, rewrite_comm, rewrite_stat,
	rewrite_cgroup, rewrite_fdinfo, rewrite_group, rewrite_path, rewrite_source_note;
/* Keeps the lines that start with one of @starts, which ends with NULL. */
void rewrite_lines(struct rewriter *rewriter, struct span text, const char *const *starts);
