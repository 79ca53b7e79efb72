/* The kernel's incidents, for the list of events in `top`. */
#include "analyze/sources/log/panels.h"

static const char events[] =
	"SELECT t_ns, dt_ns, fault AND NOT earlier, 'Kernel: ' || replace(kind, '_', ' ')"
	"  || coalesce(' on ' || device, '') || coalesce(', ' || comm, '')"
	"  || coalesce(' (pid ' || pid || ')', '') || iif(earlier, ', before this run', ''), detail"
	" FROM kernel_events WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3";

const struct top_offer log_top = { .events_sql = events };
