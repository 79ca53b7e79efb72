#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule gpu_redact_rules[];
