#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric gpu_prometheus_metrics[];
