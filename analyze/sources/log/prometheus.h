#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric log_prometheus_metrics[];
