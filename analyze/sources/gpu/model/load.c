#include "analyze/sources/gpu/model/load.h"

void gpu_load_flush(struct gpu_load *load, struct import *import)
{
	if (load->dt_ns > 0)
		db_run_later(
			import->db,
			"INSERT OR IGNORE INTO stored_gpu_load"
			" (recording, device, t_ns, dt_ns, utilization, driver, source, counted)"
			" VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			INT(import->recording), TEXT(load->device), INT(load->t_ns),
			INT(load->dt_ns), REAL(load->utilization), TEXT(load->driver),
			INT(load->source), INT(load->counted));
	load->dt_ns = 0;
}

void gpu_load_add(struct gpu_load *load, struct import *import, int64_t t_ns, int64_t dt_ns,
		  double utilization)
{
	if (!load->dt_ns || t_ns != load->t_ns + load->dt_ns || utilization != load->utilization ||
	    t_ns / NS_PER_S != load->t_ns / NS_PER_S) {
		gpu_load_flush(load, import);
		load->t_ns = t_ns;
		load->utilization = utilization;
	}
	load->dt_ns += dt_ns;
}
