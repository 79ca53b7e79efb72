#include "analyze/sources/pcie/device_bytes.h"

#include <math.h>
#include <stdlib.h>

struct device_bytes {
	struct import *import;
	enum source_id source;
	struct rows *rows;
};

/* The sums use total(), which cannot overflow as sum() can. */
static const char minutes_sql[] =
	"INSERT INTO stored_pcie_device_minutes (recording, t_ns, dt_ns, counter, to_host, bytes,"
	" bytes_per_s, utilization, peak_bytes_per_s, peak_utilization)"
	" SELECT ?1, min(t_ns), total(iif(bytes IS NULL, 0, dt_ns)), counter, to_host,"
	"  iif(count(bytes), CAST(total(bytes) AS INTEGER), NULL),"
	"  total(rate * dt_ns) / total(iif(bytes IS NULL, 0, dt_ns)),"
	"  total(rate / capacity * dt_ns) / total(iif(rate / capacity IS NULL, 0, dt_ns)),"
	"  max(rate), max(rate / capacity)"
	" FROM stored_pcie_device_flows WHERE recording = ?1 AND source = ?2"
	" GROUP BY t_ns / 60000000000, counter, to_host";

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
	sqlite3_stmt *row;

	rows_flush(bytes->rows);
	db_run(import->db, minutes_sql, INT(import->recording), INT(bytes->source));
	row = db_query(import->db, summary_sql, INT(import->recording), INT(bytes->source));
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
