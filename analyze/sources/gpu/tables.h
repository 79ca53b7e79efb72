#pragma once

#include "analyze/spans/table.h"

extern const struct table gpu_tables[];
