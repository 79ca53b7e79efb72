/* The names in the recorded lines of the log: what `cut --redact` keeps, and what `info` lists. */
#pragma once

#include "analyze/privacy/identifiers.h"
#include "analyze/privacy/redact.h"

extern const struct redact_rule log_redact_rules[];
extern const struct identifier log_identifiers[];
