#include "analyze/sources/pcie/report/estimate.h"

#include <math.h>

enum {
	SOCKET,
	DIE,
	FLOW,
	BASIS
};

static const struct track_query estimate_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, socket, die, flow, basis"
	" FROM pcie_die_estimate WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, socket, die, flow, basis"
	" FROM pcie_die_estimate_by_minute WHERE" IN_WINDOW,
};

enum {
	AT_NAME,
	AT_SOCKET,
	AT_DIE,
	AT_TO_HOST,
	AT_TO_DEVICE,
	AT_UNCOUNTED,
};

static const struct column columns[] = {
	[AT_NAME] = { "name", " " },
	[AT_SOCKET] = { "socket" },
	[AT_DIE] = { "die" },
	[AT_TO_HOST] = { "to_host_bytes_per_s", "To host" },
	[AT_TO_DEVICE] = { "to_device_bytes_per_s", "To device" },
	[AT_UNCOUNTED] = { "uncounted_devices", "Devices left out" },
	{ 0 },
};

/* Each die that has devices, and how many of those count nothing. */
static const char dies_sql[] =
	"SELECT socket, die, total(address NOT IN (SELECT address FROM pcie_device_bytes_by_minute"
	"  WHERE recording = ?1))"
	" FROM pcie_devices WHERE recording = ?1 GROUP BY socket, die ORDER BY die IS NULL, die";

/* NaN if none of the die's devices counts its bytes. */
static double rate_of(struct tracks tracks, double die, const char *flow)
{
	double sum = 0;
	bool any = false;

	for (size_t i = 0; i < tracks.count; i++) {
		double number = track_number(tracks.items[i], DIE);

		if ((isnan(die) ? !isnan(number) : number != die) ||
		    strcmp(tracks.items[i]->names[FLOW], flow))
			continue;
		sum += series_mean(tracks.items[i]->first);
		any = true;
	}
	return any ? sum : NAN;
}

static void list_die(struct gathering *g, struct section *section, struct tracks tracks,
		     sqlite3_stmt *row)
{
	double die = column_real(row, 1);
	const char *name = isnan(die) ? "unknown die" : report_text(g->report, "die %.0f", die);

	section_add(
		section,
		(struct row){ {
			[AT_NAME] = CELL_TEXT(name),
			[AT_SOCKET] = CELL_NUMBER(AS_COUNT, column_real(row, 0)),
			[AT_DIE] = CELL_NUMBER(AS_COUNT, die),
			[AT_TO_HOST] = CELL_NUMBER(AS_BANDWIDTH, rate_of(tracks, die, "to_host")),
			[AT_TO_DEVICE] =
				CELL_NUMBER(AS_BANDWIDTH, rate_of(tracks, die, "to_device")),
			[AT_UNCOUNTED] = CELL_NUMBER(AS_COUNT, column_real(row, 2)),
		} });
}

void pcie_gather_estimate(struct gathering *g)
{
	struct report *report = g->report;
	struct section *section;
	struct tracks tracks;
	sqlite3_stmt *row;

	if (g->purpose == GATHER_FINDINGS ||
	    db_int(g->db, "SELECT count(bytes) FROM pcie_die_bandwidth_by_minute WHERE" OVER_WINDOW,
		   WINDOW_OF(report)) > 0)
		return;
	tracks = tracks_read(report, g->db, &estimate_query);
	/* With -s nvidia alone there are bytes, but no devices to put them on dies. */
	if (!tracks.count || db_int(g->db, "SELECT 1 FROM pcie_devices WHERE recording = ?",
				    INT(report->window.recording)) != 1)
		return;
	section = report_section(report, "pcie_estimate", "PCIe by die, estimated", columns);
	section->note = "No PMU counted this traffic. These are the mean rates of the devices that "
			"count their own bytes; the others are left out.";
	row = db_query(g->db, dies_sql, INT(report->window.recording));
	while (db_next(g->db, row))
		list_die(g, section, tracks, row);
}
