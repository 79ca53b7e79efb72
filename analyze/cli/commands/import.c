#include "analyze/input/database.h"

int command_import(const struct arguments *arguments)
{
	return database_import(arguments->output, arguments);
}
