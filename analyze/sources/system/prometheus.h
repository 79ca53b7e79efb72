#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric system_prometheus_metrics[];
