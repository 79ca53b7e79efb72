#include "analyze/sources/gpu/model/throttling.h"

void gpu_throttling_set(struct gpu_throttling *throttling, struct import *import, int64_t t_ns,
			int reasons)
{
	if (reasons == (throttling->known ? throttling->reasons : THROTTLE_UNKNOWN))
		return;
	if (throttling->known && t_ns > throttling->since_ns)
		db_run_later(import->db,
			     "INSERT OR IGNORE INTO stored_gpu_throttling"
			     " (recording, device, t_ns, dt_ns, reasons) VALUES (?, ?, ?, ?, ?)",
			     INT(import->recording), TEXT(throttling->device),
			     INT(throttling->since_ns), INT(t_ns - throttling->since_ns),
			     INT(throttling->reasons));
	throttling->known = reasons != THROTTLE_UNKNOWN;
	throttling->reasons = reasons;
	throttling->since_ns = MAX(t_ns, throttling->since_ns);
}
