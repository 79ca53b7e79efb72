#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule run_redact_rules[];
