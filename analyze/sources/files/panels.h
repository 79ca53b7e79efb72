#pragma once

#include "analyze/top/panel.h"

extern const struct top_offer files_top;
