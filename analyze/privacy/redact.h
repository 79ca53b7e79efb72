/* cut --redact: takes out of frames what names a machine, a person or their work. */
#pragma once

#include "format/record.h"

struct redactor;

struct redactor *redactor_new(void);
/*
 * Rewrites @frame, whose records then belong to the redactor until the next call. It sees the
 * frames of the cut in order, starting with each source's carried one. Returns 1 to keep the
 * frame, 0 to leave it out, or -ENOMEM.
 */
int redactor_apply(struct redactor *redactor, struct frame *frame);
void redactor_free(struct redactor *redactor);
