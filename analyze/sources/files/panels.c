/* What `top` shows of the files given to -f. */
#include "analyze/sources/files/panels.h"

static const char values[] = "SELECT name, name, value, max(t_ns) FROM sensors WHERE" AT_END
			     "AND device IS NULL GROUP BY name";

static const struct panel panels[] = {
	{ 400, values, { { "File" }, { "Content" } }, .brief = 3 },
	{ 0 },
};

const struct top_offer files_top = { panels };
