#include "analyze/module.h"

static const char schema[] = {
#include "analyze/sources/log/schema.sql.inc"
};

const struct module log_module = {
	.schema = schema,
};
