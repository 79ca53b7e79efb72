#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric run_prometheus_metrics[];
