#pragma once

#include "analyze/replay/model.h"

/* Gives the rows of import_problem() their final lengths, and frees what tracked them. */
void problems_close(struct import *import);
