/* A file of rules for check: read, split into statements and parsed. No statement is run. */
#include "analyze/gate/rules.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/reads.h"
#include "analyze/input/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse(const char *text)
{
	static struct db db;
	struct query query;
	struct check_rule rule;
	int more;

	if (!db.handle && database_empty(&db) < 0)
		abort();
	query_start(&query, &db, text, "rules.sql");
	do {
		more = query_next(&query);
		if (more < 0 || rule_parse(&query, &rule) < 0)
			break;
		if (more) {
			struct reads reads = { 0 };
			struct buffer lack = { 0 };

			reads_find(&reads, &query);
			rule_has_evidence(&db, &reads, rule.allows_unknown, &lack);
			reads_free(&reads);
			buffer_free(&lack);
		}
	} while (more);
	query_end(&query);
	if (db.failed)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("rules", 0);
	struct buffer text = { 0 };
	char path[32];

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (rules_read(path, &text) == 0)
		parse(buffer_text(&text));
	buffer_free(&text);
	close(fd);
	return 0;
}
