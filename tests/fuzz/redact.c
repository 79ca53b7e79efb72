/* Every module's rewriters for cut --redact, on any text. The first byte picks one. */
#include "analyze/privacy/redact.h"
#include "analyze/module.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static ARRAY(rewrite *) rewriters;
	struct rewriter rewriter = { 0 };

	for (unsigned source = rewriters.count ? SOURCE_KNOWN : 0; source < SOURCE_KNOWN;
	     source++) {
		for (const struct redact_rule *rule = modules[source]->redact_rules;
		     rule && rule->name; rule++) {
			if (rule->rewrite)
				*APPEND(rewriters) = rule->rewrite;
			if (rule->rename)
				*APPEND(rewriters) = rule->rename;
		}
	}
	if (size && rewriters.count)
		rewriters.items[data[0] % rewriters.count](
			&rewriter, (struct span){ (const char *)data + 1, size - 1 });
	rewriter_free(&rewriter);
	return 0;
}
