#include "analyze/sources/pcie/model/totals.h"

#include <math.h>
#include <stdlib.h>

/* The ways whose bytes flow to the device, and those whose bytes flow to the host. */
static const unsigned flow_ways[PCIE_FLOWS] = {
	1U << PCIE_INBOUND_READ | 1U << PCIE_OUTBOUND_WRITE,
	1U << PCIE_INBOUND_WRITE | 1U << PCIE_OUTBOUND_READ,
};

/* One interval of a link or a die. Bytes and rate are NaN if unknown. */
struct pcie_traffic {
	double bytes, bytes_per_s, coverage;
};

/* The sums of one minute. Each mean is kept as the sum of its values times their intervals. */
struct pcie_minute {
	bool started;
	int64_t t_ns;
	int64_t known_ns; /* the time for which the traffic was known */
	int64_t rated_ns; /* the time for which the capacity was known too */
	double bytes, bytes_per_s, coverage, utilization;
	double peak_bytes_per_s, peak_utilization, peak_capacity;
};

struct pcie_link_total {
	int64_t layout, first, root_port, first_child;
	struct pci_range members;
	/*
	 * The link's capacity in bytes per second, or 0 if it is unknown: at the start of the open
	 * interval, at the latest reading, and in its latest stored row (-1 before the first).
	 */
	double before, now, stored;
	struct pcie_minute flows[PCIE_FLOWS];
};

struct pcie_target_total {
	int64_t layout;
	struct pcie_minute ways[PCIE_WAYS];
	bool has_echo; /* in this minute */
};

struct pcie_die_total {
	const struct pcie_family *family;
	int socket, die;
	struct pcie_minute minutes[PCIE_WAYS];
};

static struct pcie_traffic add_up(const struct pcie_layout *layout, struct pcie_counter_range range,
				  unsigned ways, bool of_link)
{
	struct pcie_traffic sum = { .coverage = 1 };

	for (size_t i = range.first; i <= range.last; i++) {
		const struct pcie_counter *counter = &layout->counters.items[i];
		unsigned counted = ways & pcie_counter_ways(counter, of_link);
		double bytes = 0;

		if (!counted)
			continue;
		for (unsigned way = 0; way < PCIE_WAYS; way++)
			if (counted & 1U << way)
				bytes += counter->bytes[way];
		sum.bytes += bytes;
		sum.bytes_per_s += bytes * counter->per_s;
		sum.coverage = MIN(sum.coverage, counter->coverage);
	}
	return sum;
}

static void minute_add(struct pcie_minute *minute, const struct step *step,
		       struct pcie_traffic traffic, double capacity)
{
	if (!minute->started)
		*minute = (struct pcie_minute){ true, step->t_ns };
	if (isnan(traffic.bytes))
		return;
	minute->known_ns += step->dt_ns;
	minute->bytes += traffic.bytes;
	minute->bytes_per_s += traffic.bytes_per_s * (double)step->dt_ns;
	minute->coverage += traffic.coverage * (double)step->dt_ns;
	if (traffic.bytes_per_s >= minute->peak_bytes_per_s) {
		minute->peak_bytes_per_s = traffic.bytes_per_s;
		minute->peak_capacity = capacity;
	}
	if (capacity <= 0)
		return;
	minute->rated_ns += step->dt_ns;
	minute->utilization += traffic.bytes_per_s / capacity * (double)step->dt_ns;
	minute->peak_utilization = MAX(minute->peak_utilization, traffic.bytes_per_s / capacity);
}

static struct value mean(double sum, int64_t ns)
{
	return REAL(ns ? sum / (double)ns : NAN);
}

static struct value minute_bytes(const struct pcie_minute *minute)
{
	return INT(minute->known_ns && minute->bytes < 0x1p62 ? (int64_t)minute->bytes : UNKNOWN);
}

static void flush_targets(struct pcie_totals *totals, struct import *import)
{
	for (size_t i = 0; i < totals->targets.count * PCIE_WAYS; i++) {
		struct pcie_target_total *target = &totals->targets.items[i / PCIE_WAYS];
		struct pcie_minute *m = &target->ways[i % PCIE_WAYS];

		if (m->started)
			db_run_later(
				import->db,
				"INSERT INTO stored_pcie_target_minutes (recording, t_ns, layout, "
				"position, way, dt_ns, bytes, bytes_per_s, coverage, peak_bytes_per_s, doubtful) "
				"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				INT(import->recording), INT(m->t_ns), INT(target->layout),
				INT(i / PCIE_WAYS), INT(i % PCIE_WAYS), INT(m->known_ns),
				minute_bytes(m), mean(m->bytes_per_s, m->known_ns),
				mean(m->coverage, MAX(m->known_ns, 1)),
				REAL(m->known_ns ? m->peak_bytes_per_s : NAN),
				INT(target->has_echo && i % PCIE_WAYS == PCIE_OUTBOUND_READ));
		m->started = false;
	}
	for (size_t i = 0; i < totals->targets.count; i++)
		totals->targets.items[i].has_echo = false;
}

static void flush_links(struct pcie_totals *totals, struct import *import)
{
	for (size_t i = 0; i < totals->links.count * PCIE_FLOWS; i++) {
		struct pcie_link_total *link = &totals->links.items[i / PCIE_FLOWS];
		struct pcie_minute *m = &link->flows[i % PCIE_FLOWS];

		if (m->started)
			db_run_later(
				import->db,
				"INSERT INTO stored_pcie_link_minutes (recording, t_ns, layout, "
				"first, to_host, dt_ns, bytes, bytes_per_s, utilization, coverage, "
				"link_bytes_per_s, peak_bytes_per_s, peak_utilization) "
				"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				INT(import->recording), INT(m->t_ns), INT(link->layout),
				INT(link->first), INT(i % PCIE_FLOWS), INT(m->known_ns),
				minute_bytes(m), mean(m->bytes_per_s, m->known_ns),
				mean(m->utilization, m->rated_ns),
				mean(m->coverage, MAX(m->known_ns, 1)),
				REAL(m->peak_capacity > 0 ? m->peak_capacity : NAN),
				REAL(m->known_ns ? m->peak_bytes_per_s : NAN),
				REAL(m->rated_ns ? m->peak_utilization : NAN));
		m->started = false;
	}
}

static void flush_dies(struct pcie_totals *totals, struct import *import)
{
	for (size_t i = 0; i < totals->dies.count * PCIE_WAYS; i++) {
		struct pcie_die_total *die = &totals->dies.items[i / PCIE_WAYS];
		struct pcie_minute *m = &die->minutes[i % PCIE_WAYS];

		if (m->started)
			db_run_later(
				import->db,
				"INSERT INTO stored_pcie_die_minutes (recording, t_ns, dt_ns, socket, "
				"die, direction, bytes, bytes_per_s, coverage, peak_bytes_per_s) "
				"VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				INT(import->recording), INT(m->t_ns), INT(m->known_ns),
				known_number(die->socket), INT(die->die),
				TEXT(die->family->ways[i % PCIE_WAYS].direction), minute_bytes(m),
				mean(m->bytes_per_s, m->known_ns),
				mean(m->coverage, MAX(m->known_ns, 1)),
				REAL(m->known_ns ? m->peak_bytes_per_s : NAN));
		m->started = false;
	}
}

void pcie_totals_set_layout(struct pcie_totals *totals, const struct pcie_layout *layout,
			    const struct pcie_machine *machine, bool same, struct import *import)
{
	if (!same) {
		flush_targets(totals, import);
		totals->targets.count = 0;
		for (size_t i = 0; i < layout->counters.count; i++)
			*APPEND(totals->targets) = (struct pcie_target_total){ layout->id };
		flush_links(totals, import);
		totals->links.count = 0;
		for (size_t i = 0; i < layout->links.count; i++)
			*APPEND(totals->links) = (struct pcie_link_total){ .stored = -1 };
	}
	for (size_t i = 0; i < totals->links.count; i++) {
		const struct pcie_counter *first =
			&layout->counters.items[layout->links.items[i].first];
		struct pcie_link_total *link = &totals->links.items[i];
		struct pci_range below;

		link->layout = layout->id;
		link->first = layout->links.items[i].first;
		link->root_port = pcie_counter_root_port(machine, first);
		link->members = pcie_counter_link_members(machine, first);
		below = pci_below_port(&machine->tree, link->root_port);
		link->first_child = below.begin != below.end ? below.begin->address : PCI_NONE;
	}
	pcie_totals_update_links(totals, machine->snapshot);
	for (size_t i = 0; i < totals->links.count; i++)
		totals->links.items[i].before = totals->links.items[i].now;
}

/*
 * Both ends of a link report the same speed and width. The device's end is used, unless it has no
 * reading or is asleep, when its reading may be old.
 */
void pcie_totals_update_links(struct pcie_totals *totals, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < totals->links.count; i++) {
		struct pcie_link_total *link = &totals->links.items[i];
		struct pci_link trained = pci_link_load(snapshot, link->first_child, "current");

		if (!trained.width || !pci_is_awake(snapshot, link->first_child)) {
			struct pci_link port = pci_link_load(snapshot, link->root_port, "current");

			trained = port.width ? port : trained;
		}
		link->now = pci_link_bytes_per_s(trained);
	}
}

/*
 * Returns the link's capacity for the interval at @t_ns, and stores it if it has changed. If the
 * link changed speed within the interval, its traffic is taken to have had the higher one.
 */
static double close_capacity_interval(struct pcie_link_total *link, struct import *import,
				      int64_t t_ns)
{
	double capacity = MAX(link->before, link->now);

	if (capacity != link->stored && link->root_port != PCI_NONE) {
		struct pci_name port = pci_address_name(link->root_port);

		db_run_later(import->db,
			     "INSERT OR REPLACE INTO stored_pcie_capacities "
			     "(recording, root_port, t_ns, bytes_per_s) VALUES (?, ?, ?, ?)",
			     INT(import->recording), TEXT(port.text), INT(t_ns),
			     REAL(capacity > 0 ? capacity : NAN));
	}
	link->before = link->now;
	link->stored = capacity;
	return capacity;
}

static struct pcie_die_total *find_die(struct pcie_totals *totals, const struct pcie_unit *unit)
{
	for (size_t i = 0; i < totals->dies.count; i++)
		if (totals->dies.items[i].die == unit->die &&
		    totals->dies.items[i].family == unit->family)
			return &totals->dies.items[i];
	*APPEND(totals->dies) = (struct pcie_die_total){ unit->family, unit->socket, unit->die };
	return &totals->dies.items[totals->dies.count - 1];
}

static void add_die(struct pcie_totals *totals, const struct pcie_layout *layout,
		    struct pcie_counter_range range, const struct step *step)
{
	struct pcie_die_total *die =
		find_die(totals, layout->counters.items[range.first].meaning.unit);

	for (unsigned way = 0; way < PCIE_WAYS; way++)
		if (die->family->ways[way].direction)
			minute_add(&die->minutes[way], step,
				   add_up(layout, range, 1U << way, false), 0);
}

/* As in pcie_bandwidth, each interval has whole bytes. */
static void add_target(struct pcie_target_total *target, const struct pcie_counter *counter,
		       const struct step *step)
{
	target->has_echo |= counter->echo;
	for (unsigned way = 0; way < PCIE_WAYS; way++) {
		double bytes = trunc(counter->bytes[way]);

		minute_add(
			&target->ways[way], step,
			(struct pcie_traffic){ bytes, bytes * counter->per_s, counter->coverage },
			0);
	}
}

void pcie_totals_add(struct pcie_totals *totals, const struct pcie_layout *layout,
		     struct pcie_devices *devices, struct import *import, const struct step *step)
{
	if (step->t_ns / NS_PER_MINUTE != totals->minute) {
		pcie_totals_finish(totals, import);
		totals->minute = step->t_ns / NS_PER_MINUTE;
	}
	for (size_t i = 0; i < totals->links.count; i++) {
		struct pcie_link_total *link = &totals->links.items[i];
		double capacity = close_capacity_interval(link, import, step->t_ns), busier = 0;

		for (size_t flow = 0; flow < PCIE_FLOWS; flow++) {
			struct pcie_traffic traffic =
				add_up(layout, layout->links.items[i], flow_ways[flow], true);

			minute_add(&link->flows[flow], step, traffic, capacity);
			busier = fmax(busier, traffic.bytes_per_s);
		}
		pcie_links_note_load(&devices->links, link->members,
				     (struct pcie_load){ step->t_ns, step->dt_ns, busier });
	}
	for (size_t i = 0; i < totals->targets.count; i++)
		add_target(&totals->targets.items[i], &layout->counters.items[i], step);
	for (size_t i = 0; i < layout->dies.count; i++)
		add_die(totals, layout, layout->dies.items[i], step);
}

void pcie_totals_finish(struct pcie_totals *totals, struct import *import)
{
	flush_targets(totals, import);
	flush_links(totals, import);
	flush_dies(totals, import);
}

void pcie_totals_free(struct pcie_totals *totals)
{
	free(totals->targets.items);
	free(totals->dies.items);
	free(totals->links.items);
}
