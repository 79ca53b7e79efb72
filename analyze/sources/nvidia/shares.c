#include "analyze/sources/nvidia/shares.h"

#include <math.h>

static const char store_work[] = {
#include "analyze/sources/nvidia/store_work.sql.inc"
};
static const char store_spans[] = {
#include "analyze/sources/nvidia/store_spans.sql.inc"
};
static const char store_engine_blocks[] = {
#include "analyze/sources/nvidia/store_engine_blocks.sql.inc"
};
static const char parts[] = {
#include "analyze/sources/nvidia/parts.sql.inc"
};

void shares_start(struct import *import)
{
	db_script(
		import->db,
		"CREATE TEMP TABLE IF NOT EXISTS nvidia_shares (engine_id INTEGER, client INTEGER,"
		" stretch_ns INTEGER, from_ns INTEGER, to_ns INTEGER, share REAL, hz REAL,"
		" peak_hz INTEGER); DELETE FROM temp.nvidia_shares");
}

void shares_flush(struct import *import, struct share_row *row)
{
	struct share *open = &row->open;

	if (open->to_ns > open->from_ns)
		db_run(import->db,
		       "INSERT INTO temp.nvidia_shares VALUES (?, ?, ?, ?, ?, ?, nullif(?, 0), nullif(?, 0))",
		       INT(row->engine_id), INT(row->client), INT(row->stretch_ns),
		       INT(open->from_ns), INT(open->to_ns), REAL(open->share), REAL(open->hz),
		       INT(open->peak_hz));
	open->from_ns = open->to_ns;
}

void shares_add(struct import *import, struct share_row *row, struct share share)
{
	struct share *open = &row->open;
	bool goes_on = open->to_ns > open->from_ns && share.from_ns == open->to_ns &&
		       !isnan(share.share) == !isnan(open->share);

	if (share.to_ns <= share.from_ns)
		return;
	if (goes_on && (isnan(share.share) || share.share == open->share) && share.hz == open->hz &&
	    share.peak_hz == open->peak_hz) {
		open->to_ns = share.to_ns;
		return;
	}
	shares_flush(import, row);
	*open = share;
	if (!goes_on)
		row->stretch_ns = share.from_ns;
}

static void run_on_parts(struct import *import, const char *statement)
{
	struct buffer sql = { 0 };

	buffer_printf(&sql, "WITH parts AS (%s) %s", parts, statement);
	db_run(import->db, sql.data, INT(import->recording));
	buffer_free(&sql);
}

void shares_store(struct import *import)
{
	db_run(import->db, store_work, INT(import->recording));
	run_on_parts(import, store_spans);
	run_on_parts(import, store_engine_blocks);
	db_script(import->db, "DELETE FROM temp.nvidia_shares");
}
