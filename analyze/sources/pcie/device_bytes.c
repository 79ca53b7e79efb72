#include "analyze/sources/pcie/device_bytes.h"

#include "analyze/replay/totals.h"
#include "analyze/sources/pcie/tables.h"

#include <math.h>
#include <stdlib.h>

struct device_bytes {
	struct import *import;
	enum source_id source;
	struct rows *rows;
};

/* The coverage is that of the counter which is known for the least of the time that it existed. */
static const char summary_sql[] =
	"SELECT basis || iif(to_host, '/to_host', '/to_device'),"
	" iif(count(bytes), total(bytes), NULL), min(known_ns / (end_ns - t_ns))"
	" FROM (SELECT counter, to_host, iif(count(bytes), total(bytes), NULL) AS bytes,"
	"  total(dt_ns) AS known_ns FROM stored_pcie_device_minutes WHERE recording = ?1"
	"  GROUP BY counter, to_host)"
	" JOIN (SELECT counter, min(t_ns) AS t_ns, max(t_ns + dt_ns) AS end_ns"
	"  FROM stored_pcie_device_bytes WHERE recording = ?1 GROUP BY counter) USING (counter)"
	" JOIN stored_pcie_device_counters ON id = counter WHERE source = ?2 GROUP BY 1";

struct device_bytes *device_bytes_new(struct import *import, enum source_id source)
{
	struct device_bytes *bytes = allocate(sizeof(*bytes));

	*bytes = (struct device_bytes){ import, source,
					rows_new(import->db, "stored_pcie_device_bytes") };
	return bytes;
}

int64_t device_bytes_counter(struct device_bytes *bytes, const struct device_counter *counter)
{
	struct import *import = bytes->import;

	db_run(import->db,
	       "INSERT OR IGNORE INTO stored_pcie_device_counters"
	       " (recording, address, basis, root_bus, source) VALUES (?, ?, ?, ?, ?)",
	       INT(import->recording), TEXT(counter->address), TEXT(counter->basis),
	       TEXT(counter->root_bus), INT(bytes->source));
	return db_int(import->db,
		      "SELECT id FROM stored_pcie_device_counters"
		      " WHERE (recording, address, basis) = (?, ?, ?)",
		      INT(import->recording), TEXT(counter->address), TEXT(counter->basis));
}

void device_bytes_add(struct device_bytes *bytes, int64_t counter,
		      const struct device_interval *interval)
{
	rows_add(bytes->rows,
		 (int64_t[]){ bytes->import->recording, interval->t_ns, counter, interval->dt_ns,
			      interval->skew_ns > -interval->dt_ns ? interval->skew_ns : 0,
			      interval->to_device, interval->to_host,
			      interval->link_bytes_per_s >= 1 ? llround(interval->link_bytes_per_s)
							      : UNKNOWN });
}

void device_bytes_finish(struct device_bytes *bytes)
{
	struct import *import = bytes->import;
	struct buffer sql = { 0 };

	rows_flush(bytes->rows);
	if (import->is_brief)
		return;
	buffer_printf(
		&sql,
		"INSERT INTO stored_pcie_device_minutes (recording, t_ns, counter, to_host, dt_ns, bytes,"
		" bytes_per_s, utilization, peak_bytes_per_s, peak_utilization) SELECT * FROM (%s)"
		" WHERE counter IN (SELECT id FROM stored_pcie_device_counters WHERE recording = ?1 AND source = ?4)",
		pcie_device_minutes->sums);
	db_run(import->db, sql.data, INT(import->recording), INT(TIME_START), INT(TIME_END),
	       INT(bytes->source));
	buffer_free(&sql);
}

void device_bytes_summarize(struct import *import, enum source_id source)
{
	sqlite3_stmt *row = db_query(import->db, summary_sql, INT(import->recording), INT(source));

	/* A span of a second can hold several marks, so these have no rows for the phases. */
	while (db_next(import->db, row))
		summary_put(import, 0, column_text(row, 0), "pcie_device_bytes",
			    column_real(row, 1), "bytes", column_real(row, 2));
}

void device_bytes_free(struct device_bytes *bytes)
{
	if (bytes)
		rows_free(bytes->rows);
	free(bytes);
}
