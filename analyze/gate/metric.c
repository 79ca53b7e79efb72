#include "analyze/gate/metric.h"

#include "analyze/module.h"

struct known_metric metric_find(const char *name, const char *unit)
{
	static const struct metric unlisted;
	size_t rank = 0;

	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		for (const struct metric *row = modules[source]->metrics; row && row->name;
		     row++, rank++)
			if (!strcmp(row->name, name) && (!row->unit || !strcmp(row->unit, unit)))
				return (struct known_metric){ row, source, rank };
	return (struct known_metric){ &unlisted, SOURCE_KNOWN, rank };
}
