/* pcap-an export: chooses the format that the options name. */
#include "analyze/base/message.h"
#include "analyze/export/formats.h"
#include "format/base/macros.h"

int command_export(const struct arguments *arguments)
{
	const struct {
		const char *target;
		int (*run)(const struct arguments *arguments);
	} formats[] = {
		{ arguments->prometheus, export_prometheus },
		{ arguments->perfetto, export_perfetto },
		{ arguments->tables, export_tables },
	};
	size_t chosen = 0, count = 0;

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (formats[i].target) {
			chosen = i;
			count++;
		}
	}
	if (count != 1)
		return fail(STATUS_UNUSABLE, "usage: pcap-an export INPUT... with one of "
					     "--perfetto FILE, --prometheus FILE or --tables DIR");
	if (arguments->follow && !arguments->prometheus)
		return fail(STATUS_UNUSABLE, "--follow goes only with --prometheus");
	if (arguments->views.count && !arguments->tables)
		return fail(STATUS_UNUSABLE, "--view goes only with --tables");
	return formats[chosen].run(arguments);
}
