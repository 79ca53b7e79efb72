#include "format/pcie/events.h"

#include "format/perf/terms.h"

#include <errno.h>

struct plan {
	const struct pcie_machine *machine;
	const struct pcie_unit *unit;
	enum pcie_level level;
	bool peer;
	int (*found)(const struct pcie_target *target, void *arg);
	void *arg;
};

const char *pcie_len_mode_name(enum pcie_len_mode len_mode)
{
	return len_mode == PCIE_PAYLOAD ? "payload" : len_mode == PCIE_HEADERS ? "headers" : "both";
}

static bool splits(const struct plan *plan, enum pcie_level into, const struct pcie_target *whole)
{
	const struct pcie_family *family = plan->unit->family;

	return plan->level >= into && family->can_split &&
	       family->can_split(plan->machine, plan->unit, whole);
}

static int add_target(const struct plan *plan, struct pcie_target target)
{
	int r = plan->found(&target, plan->arg);

	target.ways &= plan->unit->peer_ways;
	target.peer = true;
	return r || !plan->peer || !target.ways ? r : plan->found(&target, plan->arg);
}

/*
 * A filter on a device counts only the requests that the device makes. The CPU's requests are
 * counted for the port as a whole.
 */
static int plan_devices(const struct plan *plan, int64_t port, struct pci_range below)
{
	int r = add_target(plan, (struct pcie_target){ port, PCI_NONE, PCIE_OUTBOUND });

	for (const struct pci_function *f = below.begin; !r && f != below.end; f++)
		if (f->role == PCI_ENDPOINT)
			r = add_target(plan,
				       (struct pcie_target){ port, f->address, PCIE_INBOUND });
	return r;
}

static int plan_ports(const struct plan *plan)
{
	const struct pcie_unit *unit = plan->unit;
	struct pci_range rest = pci_below_bus(&plan->machine->tree, unit->root_bus), below;
	int r = 0;

	while (!r && pci_next_port(&rest, &below)) {
		int64_t port = below.begin->root_port;
		struct pcie_target target = { port, PCI_NONE, PCIE_INBOUND | PCIE_OUTBOUND };

		if (pcie_unit_above(plan->machine, unit->root_bus, port) != unit)
			continue;
		if (splits(plan, PCIE_LEVEL_DEVICE, &target))
			r = plan_devices(plan, port, below);
		else
			r = add_target(plan, target);
	}
	return r;
}

/* An empty port is left alone: it is likely to be powered down, and then cannot be read. */
static int plan_each_way(const struct plan *plan)
{
	const struct pcie_unit *unit = plan->unit;
	struct pci_range below = pci_below_port(&plan->machine->tree, unit->first_port);
	int r = 0;

	if (below.begin == below.end && pci_find(&plan->machine->tree, unit->first_port))
		return 0;
	for (unsigned way = 0; !r && way < PCIE_WAYS; way++)
		if (unit->family->ways[way].direction)
			r = add_target(plan, (struct pcie_target){ unit->first_port, PCI_NONE,
								   1U << way });
	return r;
}

int pcie_plan(const struct pcie_machine *machine, const struct pcie_unit *unit,
	      enum pcie_level level, bool peer,
	      int (*found)(const struct pcie_target *target, void *arg), void *arg)
{
	const struct pcie_target whole = {
		PCI_NONE, PCI_NONE, PCIE_INBOUND | (unit->family->dma_only ? 0 : PCIE_OUTBOUND)
	};
	const struct plan plan = { machine, unit, level, peer, found, arg };

	if (unit->family->one_counter)
		return plan_each_way(&plan);
	if (unit->family->whole_socket ||
	    (unit->family->stacks && !splits(&plan, PCIE_LEVEL_PORT, &whole)))
		return add_target(&plan, whole);
	return plan_ports(&plan);
}

/*
 * A PMU without a len_mode field counts payload. One that has the field counts payload and headers
 * by default, so the field is always set.
 */
static int select_len_mode(const struct pcie_machine *machine, const struct pcie_unit *unit,
			   enum pcie_len_mode len_mode, struct buffer *terms, struct error *error)
{
	bool has_field = pmu_file(machine->snapshot, unit->sysfs_name, "format/len_mode").data;

	if (!has_field && len_mode != PCIE_PAYLOAD)
		return error_set(
			error, -EOPNOTSUPP,
			"--len-mode %s is not possible: %s has no len_mode field and counts "
			"payload only (the field is HiSilicon's, from Linux 6.2 on)",
			pcie_len_mode_name(len_mode), unit->pmu);
	/*
	 * The driver treated 2 (headers) as 3 (both) until "drivers/perf: hisi_pcie: Fix TLP
	 * headers bandwidth counting". The only sign that a kernel has this fix is the file
	 * bdf_min, which came with it.
	 */
	if (len_mode == PCIE_HEADERS &&
	    !pmu_file(machine->snapshot, unit->sysfs_name, "bdf_min").data)
		return error_set(error, -EOPNOTSUPP,
				 "--len-mode headers needs Linux 6.12: older drivers may add the "
				 "payload to it; record with both and with payload, and subtract");
	if (has_field)
		buffer_printf(terms, ",len_mode=%d", len_mode);
	return 0;
}

/* One of a unit's events. @part is 1 for the second event of a way that has two. */
struct event_role {
	bool peer;
	unsigned way, part;
};

static unsigned code_of(const struct pcie_unit *unit, struct event_role role, size_t field)
{
	const struct pcie_way_events *events = pcie_way_events(unit, role.peer, role.way);

	return (role.part ? events->remote_codes : events->codes)[field] +
	       (field ? 0 : unit->block * unit->family->block_step);
}

static int encode_event(const struct pcie_machine *machine, const struct pcie_unit *unit,
			struct event_role role, struct buffer *terms, struct group_event *event,
			struct error *error)
{
	const struct pcie_family *family = unit->family;
	size_t filter_size = terms->size;
	struct span text;
	int r;

	for (size_t i = 0; i < COUNT_OF(family->fields) && family->fields[i]; i++)
		buffer_printf(terms, ",%s=%#x", family->fields[i], code_of(unit, role, i));
	if (terms->failed)
		return error_set(error, -ENOMEM, "out of memory");
	text = buffer_span(terms);
	span_eat(&text, ",");
	*event = (struct group_event){ 0 };
	span_copy(span_of(unit->sysfs_name), event->pmu, sizeof(event->pmu));
	r = terms_encode(machine->snapshot, unit->sysfs_name, text, &event->attr, error);
	buffer_resize(terms, filter_size);
	return r;
}

int pcie_encode(const struct pcie_machine *machine, const struct pcie_unit *unit,
		const struct pcie_target *target, enum pcie_len_mode len_mode,
		struct group_event events[PCIE_WAYS], struct error *error)
{
	struct buffer terms = { 0 };
	int count = 0, r = select_len_mode(machine, unit, len_mode, &terms, error);

	if (!r && unit->family->select && !unit->family->select(machine, unit, target, &terms))
		r = error_set(error, -ERANGE, "%s has no filter for root port %s", unit->pmu,
			      pci_address_name(target->root_port).text);
	for (unsigned way = 0; !r && way < PCIE_WAYS; way++)
		for (unsigned part = 0; !r && part < pcie_events_per_way(unit); part++)
			if (target->ways & 1U << way)
				r = encode_event(machine, unit,
						 (struct event_role){ target->peer, way, part },
						 &terms, &events[count++], error);
	buffer_free(&terms);
	return r < 0 ? r : count;
}

/* Returns false if the event is not one of the unit's bandwidth events. */
static bool find_role(const struct snapshot *snapshot, const struct pcie_unit *unit,
		      const struct pmu_attr *attr, struct event_role *role)
{
	const struct pcie_family *family = unit->family;
	uint64_t codes[2] = { 0 };

	for (size_t i = 0; i < COUNT_OF(codes) && family->fields[i]; i++)
		codes[i] = pmu_get(snapshot, unit->sysfs_name, family->fields[i], attr, UINT64_MAX);
	for (unsigned i = 0; i < 2 * PCIE_WAYS * pcie_events_per_way(unit); i++) {
		*role = (struct event_role){ i % 2, i / 2 % PCIE_WAYS, i / 2 / PCIE_WAYS };
		if (pcie_way_events(unit, role->peer, role->way)->direction &&
		    code_of(unit, *role, 0) == codes[0] && code_of(unit, *role, 1) == codes[1])
			return true;
	}
	return false;
}

/* @parts has the ways for which the group has shown a first event, and those with a second. */
static bool decode_event(const struct pcie_machine *machine, const struct group_event *event,
			 size_t index, struct pcie_meaning *meaning, unsigned parts[2])
{
	const struct pcie_unit *unit = meaning->unit;
	struct pcie_target target = { unit->first_port, PCI_NONE };
	struct event_role role;
	uint64_t mode = pmu_get(machine->snapshot, unit->sysfs_name, "len_mode", &event->attr,
				PCIE_PAYLOAD);

	/* hisi_pcie_pmu.c turns 0 into 3. */
	if (mode != PCIE_PAYLOAD && mode != PCIE_HEADERS)
		mode = PCIE_BOTH;
	if (event->text.size || strcmp(event->pmu, unit->sysfs_name) ||
	    !find_role(machine->snapshot, unit, &event->attr, &role))
		return false;
	if (unit->family->selected && !unit->family->selected(machine, unit, &event->attr, &target))
		return false;
	if (index && (target.root_port != meaning->target.root_port ||
		      target.device != meaning->target.device || mode != meaning->len_mode ||
		      role.peer != meaning->target.peer))
		return false;
	parts[role.part] |= 1U << role.way;
	target.ways = parts[0];
	target.peer = role.peer;
	meaning->target = target;
	meaning->len_mode = mode;
	meaning->index[role.way][role.part] = index;
	return true;
}

static bool decode_group(const struct pcie_machine *machine, const struct group_note *note,
			 struct pcie_meaning *meaning)
{
	unsigned parts[2] = { 0 };

	for (size_t i = 0; i < note->count; i++)
		if (!decode_event(machine, &note->events[i], i, meaning, parts))
			return false;
	return pcie_events_per_way(meaning->unit) == 1 || parts[0] == parts[1];
}

bool pcie_decode(const struct pcie_machine *machine, const struct group_note *note,
		 struct pcie_meaning *meaning)
{
	for (size_t i = 0; i < machine->units.count; i++) {
		*meaning = (struct pcie_meaning){ &machine->units.items[i] };
		if (pcie_unit_counts_on(machine, meaning->unit, note->events[0].pmu, note->cpu) &&
		    decode_group(machine, note, meaning))
			return true;
	}
	return false;
}
