#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric mali_prometheus_metrics[];
