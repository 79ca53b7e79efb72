/* On how many hosts each topic was checked, so that a lack of findings is no false all-clear. */
#include "analyze/report/findings.h"
#include "analyze/report/overview/parts.h"

#include <stdlib.h>

/* A narrow terminal drops columns from the right, and must not drop what was not measured. */
static const struct column columns[] = {
	{ "topic", "Topic" },
	{ "not_checked_hosts", "Not measured" },
	{ "checked_hosts", "Checked" },
	{ NULL, "Not measured on" },
	{ 0 },
};

/* As checkup_measured(). One run that was not measured makes it 0 for the host. */
static int64_t measured_on_host(struct db *db, const struct checkup *checkup,
				const struct host *host)
{
	int64_t result = UNKNOWN;

	for (size_t i = 0; result && i < host->runs.count; i++) {
		int64_t measured = checkup_measured(db, checkup, &host->runs.items[i].window);

		result = measured == UNKNOWN ? result : measured;
	}
	return result;
}

static void add_topic(struct overview *overview, struct db *db, const struct checkup *checkup,
		      struct section *section)
{
	size_t checked = 0, unchecked = 0;
	const char *example = NULL;

	for (size_t i = 0; i < overview->hosts.count; i++) {
		struct host *host = &overview->hosts.items[i];
		int64_t measured = measured_on_host(db, checkup, host);

		checked += measured && measured != UNKNOWN;
		unchecked += !measured;
		host->unchecked += !measured;
		if (!measured && !example)
			example = host->title;
	}
	if (unchecked > 1)
		example = report_text(&overview->page, "%s, ...", example);
	if (checked || unchecked)
		section_add(section, (struct row){ { CELL_TEXT(checkup->topic),
						     CELL_NUMBER(AS_COUNT, (double)unchecked),
						     CELL_NUMBER(AS_COUNT, (double)checked),
						     CELL_TEXT(example) } });
}

void overview_list_checkups(struct overview *overview, struct db *db)
{
	struct section *section =
		report_section(&overview->page, "checks", "What the rules could check", columns);
	struct module_rows checkups = MODULE_ROWS(checkups);

	for (size_t i = 0; i < checkups.count; i++)
		add_topic(overview, db, checkups.items[i].row, section);
	section->note = "The figures count hosts. One without such hardware is in neither.";
	free(checkups.items);
}
