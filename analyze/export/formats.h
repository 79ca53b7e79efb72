/* The formats of pcap-an export. Each function returns an enum exit_status. */
#pragma once

#include "analyze/base/arguments.h"

int export_perfetto(const struct arguments *arguments);
int export_prometheus(const struct arguments *arguments);
int export_tables(const struct arguments *arguments);
