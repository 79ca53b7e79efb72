#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule pcie_redact_rules[];
