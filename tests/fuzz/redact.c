/* The rewriters of cut --redact, on any text. The first byte picks one. */
#include "analyze/privacy/rewrite.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static rewrite *const rewriters[] = { rewrite_fdinfo, rewrite_stat, rewrite_group,
					      rewrite_cgroup, rewrite_path, rewrite_comm };
	struct rewriter rewriter = { 0 };

	if (size)
		rewriters[data[0] % COUNT_OF(rewriters)](
			&rewriter, (struct span){ (const char *)data + 1, size - 1 });
	rewriter_free(&rewriter);
	return 0;
}
