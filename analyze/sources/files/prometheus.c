#include "analyze/sources/files/prometheus.h"

#define SENSORS(unit)                                                \
	"SELECT number, device, name AS sensor, label FROM" PRESENT( \
		"sensors", "device, name") "WHERE device NOT NULL AND unit = '" unit "'"

const struct prometheus_metric files_prometheus_metrics[] = {
	{ 200, "pcrec_gpu_frequency_hertz", PROMETHEUS_GAUGE, "A GPU's clocks and their limits.",
	  SENSORS("Hz") },
	{ 210, "pcrec_gpu_temperature_celsius", PROMETHEUS_GAUGE,
	  "A GPU's temperatures and their limits.", SENSORS("C") },
	{ 220, "pcrec_gpu_power_watts", PROMETHEUS_GAUGE, "A GPU's power and its limits.",
	  SENSORS("W") },
	{ 230, "pcrec_gpu_voltage_volts", PROMETHEUS_GAUGE, "A GPU's voltages.", SENSORS("V") },
	{ 240, "pcrec_gpu_fan_rpm", PROMETHEUS_GAUGE, "A GPU's fan speeds and their limits.",
	  SENSORS("rpm") },
	{ 250, "pcrec_gpu_device_memory_bytes", PROMETHEUS_GAUGE,
	  "The used and total memory that a device itself reports.", SENSORS("bytes") },
	{ 800, "pcrec_file_value", PROMETHEUS_GAUGE, "The number in a file that was given to -f.",
	  "SELECT number, name AS path FROM" PRESENT("sensors",
						     "device, name") "WHERE device IS NULL",
	  .churns = true },
	{ 0 },
};
