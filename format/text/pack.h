/* Converts the text form of docs/text-form.md to the binary format. */
#pragma once

#include "format/base/error.h"
#include "format/container/writer.h"

#include <stdio.h>

/*
 * @text has to be seekable, since a run without an id gets one from a hash of it. Returns 0;
 * -ENOEXEC if this is not the text form at all; or another negative errno with @error, which then
 * names the line.
 */
int text_pack(FILE *text, writer_sink *sink, void *arg, struct error *error);
