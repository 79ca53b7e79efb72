#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric pmu_prometheus_metrics[];
