#include "analyze/module.h"

static const char schema[] = {
#include "analyze/sources/system/schema.sql.inc"
};

const struct module system_module = {
	.schema = schema,
};
