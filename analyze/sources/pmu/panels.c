/* What `top` shows of the events given to -e. */
#include "analyze/sources/pmu/panels.h"

/* clang-format off */
static const char rates[] =
	"SELECT json_array(pmu, event), event, pmu, " MEAN("per_s") ", unit"
	" FROM pmu_rates WHERE" SAMPLED "GROUP BY pmu, event ORDER BY event, pmu";

static const char history[] =
	"SELECT json_array(pmu, event), t_ns, dt_ns, per_s FROM pmu_rates WHERE" SAMPLED;

static const struct panel panels[] = {
	{ 300, rates,
	  { { "Perf event" }, { "PMU", .spare = 5 }, { "Rate", AS_RATE }, { "Of", .is_optional = true } },
	  history, .brief = 3 },
	{ 0 },
};
/* clang-format on */

const struct top_offer pmu_top = { panels };
