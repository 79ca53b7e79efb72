/* pcap-an's command line, and its subcommands. */
#pragma once

#include "format/base/array.h"

#include <stdbool.h>

struct word_list {
	ARRAY(const char *);
};

/* Options are as typed, and NULL if not given. A subcommand gets only those it accepts. */
struct arguments {
	const char *operand;	 /* sql's query, check's rules, the view to describe */
	struct word_list inputs; /* at least one, for subcommands that take any */
	struct word_list bases, metrics, views;
	const char *output, *html, *perfetto, *prometheus, *tables, *junit, *pcie_map;
	const char *run, *host, *from, *to, *at, *keep, *fail_over;
	bool csv, json, markdown, redact, force, follow, once;
};

/* Each returns an enum exit_status. A failed write to stdout is noticed by the caller. */
int command_report(const struct arguments *arguments);
int command_top(const struct arguments *arguments);
int command_sql(const struct arguments *arguments);
int command_views(const struct arguments *arguments);
int command_export(const struct arguments *arguments);
int command_diff(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_import(const struct arguments *arguments);
int command_info(const struct arguments *arguments);
int command_verify(const struct arguments *arguments);
int command_dump(const struct arguments *arguments);
int command_pack(const struct arguments *arguments);
int command_cut(const struct arguments *arguments);
int command_map(const struct arguments *arguments);
