#pragma once

#include "analyze/export/trace_query.h"

extern const struct trace_query gpu_trace_queries[];
