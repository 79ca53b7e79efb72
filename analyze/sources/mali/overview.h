#pragma once

#include "analyze/report/overview/ranking.h"

extern const struct ranking mali_rankings[];
