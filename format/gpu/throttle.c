#include "format/gpu/throttle.h"

#include "format/base/macros.h"

int throttle_flag_reason(struct span path)
{
	/* By the end of the name, so that psys_pl1 and soc_thermal fit too. */
	static const struct {
		const char *ending;
		int reason;
	} flags[] = {
		{ "_status", 0 },
		{ "_pl1", THROTTLE_POWER },
		{ "_pl2", THROTTLE_POWER },
		{ "_pl4", THROTTLE_POWER },
		{ "_thermal", THROTTLE_THERMAL },
		{ "_thermalert", THROTTLE_THERMAL },
		{ "_prochot", THROTTLE_THERMAL },
		{ "_ratl", THROTTLE_THERMAL }, /* the running average of the temperature */
		{ "_tdc", THROTTLE_CURRENT },
		{ "_iccmax", THROTTLE_CURRENT },
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (span_eat_suffix(&path, flags[i].ending))
			return flags[i].reason;
	return THROTTLE_OTHER;
}
