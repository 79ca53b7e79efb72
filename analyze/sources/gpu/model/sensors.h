/* Turns a device's sysfs files into its sensors, its clocks, its own load and its throttle causes.
 */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"

/* Takes a record whose name is under /sys. */
void gpu_sensors_read(struct gpu *gpu, const struct reading *reading);
/* Call after each frame's records. */
void gpu_sensors_end_frame(struct gpu *gpu);
/* Ends every open row at @end_ns, for a gap or the end of the run. Levels go on from @resume_ns. */
void gpu_sensors_break(struct gpu *gpu, int64_t end_ns, int64_t resume_ns);
