/* What `top` shows of the run itself: why a source has nothing for the moment. */
#include "analyze/sources/run/panels.h"

static const char gaps[] =
	"SELECT kind, group_concat(DISTINCT source), detail FROM problems WHERE" DURING
	"AND kind IN ('suspend', 'dropped', 'damage', 'missing', 'late', 'stuck') GROUP BY kind";

static const struct panel panels[] = {
	{ 10, gaps, { { "No samples of", .is_alert = true }, { "Because" } }, .brief = 2 },
	{ 0 },
};

const struct top_offer run_top = { panels };
