#pragma once

#include "analyze/privacy/redact.h"

extern const struct redact_rule gpu_redact_rules[];
/* Appends the alias of a process's name. Every source uses it, so that they agree. */
rewrite gpu_rewrite_process;
/* Takes the addresses out of /proc/PID/stat, which version 1.0.0 recorded whole. */
bool gpu_scrub(const struct record *record, struct buffer *out);
