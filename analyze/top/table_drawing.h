/* Draws one sheet as a table, in the width that there is. */
#pragma once

#include "analyze/top/canvas.h"
#include "analyze/top/scene.h"

struct table_look {
	size_t lines; /* below its heading */
	bool has_cursor;
	bool is_stale;
};

/* It scrolls the sheet, if that is needed to show the cursor. */
void table_draw(struct canvas *canvas, const struct scene *scene, struct sheet *sheet,
		struct table_look look);
