#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule pmu_redact_rules[];
