#include "analyze/sources/pcie/model/totals.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const unsigned flow_ways[PCIE_FLOWS] = {
	1U << PCIE_INBOUND_READ | 1U << PCIE_OUTBOUND_WRITE,
	1U << PCIE_INBOUND_WRITE | 1U << PCIE_OUTBOUND_READ,
};

/* One interval of a link or a die. Bytes and rate are NaN if unknown. */
struct traffic {
	double bytes, bytes_per_s, coverage;
};

/* Means are kept as sums weighted by time. */
struct minute {
	bool started;
	int64_t t_ns, known_ns, rated_ns;
	double bytes, bytes_per_s, coverage, utilization;
	double peak_bytes_per_s, peak_utilization, peak_capacity;
};

struct link_total {
	int64_t layout, first, root_port, first_child;
	struct pci_run members;
	/* Capacities, 0 if unknown: at the last sample, as last read, and as last stored. */
	double before, now, stored;
	struct minute flows[PCIE_FLOWS];
};

struct die_total {
	const struct pcie_family *family;
	int socket, die;
	const char *len_mode; /* unless it is payload */
	struct minute minutes[PCIE_WAYS];
	struct tally tallies[PCIE_WAYS];  /* bytes, and as the weight their rate times the time */
	struct tally measured[PCIE_WAYS]; /* coverage times the time */
};

static struct traffic add_up(const struct layout *layout, struct stretch stretch, unsigned ways)
{
	struct traffic sum = { .coverage = 1 };

	for (size_t i = stretch.first; i <= stretch.last; i++) {
		const struct counter *counter = &layout->counters[i];
		double bytes = 0;

		for (unsigned way = 0; way < PCIE_WAYS; way++)
			if (ways & 1U << way)
				bytes += counter->bytes[way];
		sum.bytes += bytes;
		sum.bytes_per_s += bytes * counter->per_s;
		sum.coverage = MIN(sum.coverage, counter->coverage);
	}
	return sum;
}

static void minute_add(struct minute *minute, const struct step *step, struct traffic traffic,
		       double capacity)
{
	if (!minute->started)
		*minute = (struct minute){ true, step->t_ns };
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

static struct value minute_bytes(const struct minute *minute)
{
	return INT(minute->known_ns && minute->bytes < 0x1p62 ? (int64_t)minute->bytes : UNKNOWN);
}

static void flush_links(struct totals *totals, struct import *import)
{
	for (size_t i = 0; i < totals->link_count * PCIE_FLOWS; i++) {
		struct link_total *link = &totals->links[i / PCIE_FLOWS];
		struct minute *m = &link->flows[i % PCIE_FLOWS];

		if (m->started)
			db_run(import->db,
			       "INSERT INTO stored_pcie_link_minutes "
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

static void flush_dies(struct totals *totals, struct import *import)
{
	for (size_t i = 0; i < totals->die_count * PCIE_WAYS; i++) {
		struct die_total *die = &totals->dies[i / PCIE_WAYS];
		struct minute *m = &die->minutes[i % PCIE_WAYS];

		if (m->started)
			db_run(import->db,
			       "INSERT INTO stored_pcie_die_minutes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(m->t_ns), INT(m->known_ns),
			       known_number(die->socket), INT(die->die),
			       TEXT(die->family->ways[i % PCIE_WAYS].direction), minute_bytes(m),
			       mean(m->bytes_per_s, m->known_ns),
			       mean(m->coverage, MAX(m->known_ns, 1)),
			       REAL(m->known_ns ? m->peak_bytes_per_s : NAN));
		m->started = false;
	}
}

int totals_set_layout(struct totals *totals, const struct layout *layout,
		      const struct pcie_machine *machine, bool same, struct import *import)
{
	if (!same) {
		flush_links(totals, import);
		free(totals->links);
		totals->links = calloc(layout->link_count + 1, sizeof(*totals->links));
		totals->link_count = totals->links ? layout->link_count : 0;
		if (!totals->links)
			return -ENOMEM;
	}
	for (size_t i = 0; i < totals->link_count; i++) {
		const struct counter *first = &layout->counters[layout->links[i].first];
		struct link_total *link = &totals->links[i];
		struct pci_run below;

		link->layout = layout->id;
		link->first = layout->links[i].first;
		link->root_port = counter_root_port(machine, first);
		link->members = counter_link_members(machine, first);
		below = pci_below_port(&machine->tree, link->root_port);
		link->first_child = below.begin != below.end ? below.begin->address : PCI_NONE;
		if (!same)
			link->stored = -1;
	}
	totals_update_links(totals, machine->snapshot);
	for (size_t i = 0; i < totals->link_count; i++)
		totals->links[i].before = totals->links[i].now;
	return 0;
}

/* Both ends of a link tell the same, but one may have been asleep. */
void totals_update_links(struct totals *totals, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < totals->link_count; i++) {
		struct link_total *link = &totals->links[i];
		struct pci_link trained = pci_link_load(snapshot, link->first_child, "current");

		if (!trained.width || !pci_is_awake(snapshot, link->first_child)) {
			struct pci_link port = pci_link_load(snapshot, link->root_port, "current");

			trained = port.width ? port : trained;
		}
		link->now = pci_link_bytes_per_s(trained);
	}
}

/* A link that changed speed in an interval had the higher one for its traffic. */
static double settle_capacity(struct link_total *link, struct import *import, int64_t t_ns)
{
	double capacity = MAX(link->before, link->now);

	if (capacity != link->stored && link->root_port != PCI_NONE) {
		struct pci_name port = pci_address_name(link->root_port);

		db_run(import->db,
		       "INSERT OR REPLACE INTO stored_pcie_capacities VALUES (?, ?, ?, ?)",
		       INT(import->recording), TEXT(port.text), INT(t_ns),
		       REAL(capacity > 0 ? capacity : NAN));
	}
	link->before = link->now;
	link->stored = capacity;
	return capacity;
}

static struct die_total *find_die(struct totals *totals, const struct pcie_unit *unit)
{
	for (size_t i = 0; i < totals->die_count; i++)
		if (totals->dies[i].die == unit->die && totals->dies[i].family == unit->family)
			return &totals->dies[i];
	if (array_reserve(totals->dies, totals->die_capacity, totals->die_count + 1) < 0)
		return NULL;
	totals->dies[totals->die_count] =
		(struct die_total){ unit->family, unit->socket, unit->die };
	return &totals->dies[totals->die_count++];
}

static int add_die(struct totals *totals, const struct layout *layout, struct stretch stretch,
		   const struct step *step)
{
	struct die_total *die = find_die(totals, layout->counters[stretch.first].meaning.unit);
	double dt_ns = (double)step->dt_ns;

	for (size_t i = stretch.first; die && i <= stretch.last; i++) {
		const struct counter *counter = &layout->counters[i];

		if (counter->record && counter->meaning.len_mode != PCIE_PAYLOAD)
			die->len_mode = pcie_len_mode_name(counter->meaning.len_mode);
	}
	for (unsigned way = 0; die && way < PCIE_WAYS; way++) {
		struct traffic traffic = add_up(layout, stretch, 1U << way);

		if (!die->family->ways[way].direction)
			continue;
		minute_add(&die->minutes[way], step, traffic, 0);
		if (isnan(traffic.bytes))
			continue;
		if (tally_add(&die->tallies[way], step->phase, traffic.bytes,
			      traffic.bytes_per_s * dt_ns, step->dt_ns) < 0 ||
		    tally_add(&die->measured[way], step->phase, traffic.coverage * dt_ns, 0, 0) < 0)
			return -ENOMEM;
	}
	return die ? 0 : -ENOMEM;
}

int totals_add(struct totals *totals, const struct layout *layout, struct devices *devices,
	       struct import *import, const struct step *step)
{
	int r = 0;

	if (step->t_ns / NS_PER_MINUTE != totals->minute) {
		flush_links(totals, import);
		flush_dies(totals, import);
		totals->minute = step->t_ns / NS_PER_MINUTE;
	}
	for (size_t i = 0; i < totals->link_count; i++) {
		struct link_total *link = &totals->links[i];
		double capacity = settle_capacity(link, import, step->t_ns), busier = 0;

		for (size_t flow = 0; flow < PCIE_FLOWS; flow++) {
			struct traffic traffic = add_up(layout, layout->links[i], flow_ways[flow]);

			minute_add(&link->flows[flow], step, traffic, capacity);
			busier = fmax(busier, traffic.bytes_per_s);
		}
		devices_note_load(devices, link->members, busier, step->t_ns);
	}
	for (size_t i = 0; !r && i < layout->die_count; i++)
		r = add_die(totals, layout, layout->dies[i], step);
	return r;
}

static void summarize(const struct die_total *die, unsigned way, struct import *import)
{
	char subject[64];

	/* Bytes with headers must not be compared with bytes without. */
	snprintf(subject, sizeof(subject), "die%d/%s%s%s", die->die,
		 die->family->ways[way].direction, die->len_mode ? "/" : "",
		 die->len_mode ? die->len_mode : "");
	for (size_t row = 0; row < import->phase_count; row++) {
		struct tally_sum sum = tally_get(&die->tallies[way], row);
		double known_ns = (double)sum.known_ns;
		double coverage = tally_get(&die->measured[way], row).amount /
				  (double)MAX(summary_span_ns(import, row), MAX(sum.known_ns, 1));

		summary_put(import, row, subject, "pcie_bytes", sum.known_ns ? sum.amount : NAN,
			    "bytes", coverage);
		summary_put(import, row, subject, "pcie_bytes_per_s",
			    sum.known_ns ? sum.weight / known_ns : NAN, "bytes/s", coverage);
	}
}

void totals_finish(struct totals *totals, struct import *import)
{
	flush_links(totals, import);
	flush_dies(totals, import);
	for (size_t i = 0; i < totals->die_count; i++)
		for (unsigned way = 0; way < PCIE_WAYS; way++)
			if (totals->dies[i].family->ways[way].direction)
				summarize(&totals->dies[i], way, import);
}

void totals_free(struct totals *totals)
{
	for (size_t i = 0; i < totals->die_count; i++)
		for (unsigned way = 0; way < PCIE_WAYS; way++) {
			tally_free(&totals->dies[i].tallies[way]);
			tally_free(&totals->dies[i].measured[way]);
		}
	free(totals->dies);
	free(totals->links);
}
