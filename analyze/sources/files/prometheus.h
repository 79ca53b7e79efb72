#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric files_prometheus_metrics[];
