#pragma once

#include "analyze/export/prometheus/metric.h"

extern const struct prometheus_metric pcie_prometheus_metrics[];
