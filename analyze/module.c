#include "analyze/module.h"

#define SOURCE(number, constant, name) extern const struct module name##_module;
SOURCE(0, RUN, run)
#include "format/sources.def"
#undef SOURCE

const struct module *const modules[SOURCE_KNOWN] = {
	[SOURCE_RUN] = &run_module,
#define SOURCE(number, constant, name) [number] = &name##_module,
#include "format/sources.def"
#undef SOURCE
};

const struct module *module_named(const char *name)
{
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (!strcmp(source_name(source), name))
			return modules[source];
	return NULL;
}

static int order_of(const void *row)
{
	return *(const int *)row;
}

static void insert_in_order(struct module_rows *rows, struct module_row row)
{
	struct module_row *place = APPEND(*rows);

	for (; place > rows->items && order_of(place[-1].row) > order_of(row.row); place--)
		*place = place[-1];
	*place = row;
}

struct module_rows module_rows(size_t list_offset, size_t row_size)
{
	struct module_rows rows = { 0 };

	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const char *row;

		memcpy(&row, (const char *)modules[source] + list_offset, sizeof(row));
		for (; row && order_of(row); row += row_size)
			insert_in_order(&rows, (struct module_row){ row, source });
	}
	return rows;
}
