#include "analyze/sources/pcie/model/links.h"

#include "analyze/sources/pcie/model/layout.h"
#include "format/pcie/aer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Shares of a link's present capacity at which it is under load, and nearly full. */
#define LOAD_SHARE 0.05
#define NEARLY_FULL_SHARE 0.7
/* That share of the slowest possible link, one lane at 2.5 GT/s. Less traffic loads no link. */
#define LEAST_LOAD_BYTES_PER_S (250e6 * LOAD_SHARE)
/* A GPU gets this long to bring its link up to speed. */
#define GPU_GRACE_NS NS_PER_S
/* A link that load has shown to be degraded stays so for this long after the load. */
#define LOAD_MEMORY_NS (30 * NS_PER_S)
/* A GPU that saves power by dropping lanes also slows to this speed or less. */
#define SAVING_GT_PER_S 5

enum link_state {
	LINK_UNKNOWN,
	LINK_UP,
	LINK_ASLEEP,
	LINK_DOWN,
};

static const char *const state_names[] = { "unknown", "up", "asleep", "down" };

/* What is plugged in, by the rows of the table in links.h. */
enum card_kind {
	CARD_OTHER,
	CARD_GPU,
	CARD_ADAPTER,
};

enum verdict {
	NOT_JUDGED,
	AT_ITS_BEST,
	DEGRADED,
	DEGRADED_IF_LOADED,
	DEGRADED_IF_FULL,
};

/* The part of a row that comes from the tree. */
struct link_place {
	struct pci_function device;
	int64_t endpoint; /* the first one that it serves; PCI_NONE for a switch's uplink */
	int64_t above;	  /* the port of the next link towards the CPU */
	enum card_kind kind;
	bool emulated, has_error_counts, kernel_gets_errors;
	bool counts_itself; /* the card's own byte counts are recorded */
	struct buffer labels, slot;
};

/* The part that comes from the link's own files. */
struct link_reading {
	enum link_state state;
	struct pci_link now, device_max, port_max;
	unsigned max_payload;
};

struct pcie_link {
	int64_t port;
	struct link_place place;
	struct link_reading reading;
	struct pcie_link_summary summary;
	bool is_open, is_present; /* it has a row that has not ended; the last update found it */
	bool was_up;
	int64_t row_ns;	    /* the start of the open row */
	int64_t trained_ns; /* since when it has had its present state, speed and width */

	/* The last unbroken span of the load that its verdict asks for. */
	int64_t load_from_ns, load_to_ns;
	int64_t degraded_to_ns; /* until when load has shown it to be degraded, or UNKNOWN */
	int64_t loaded_ns;	/* when the present reading was first under load, or UNKNOWN */
	size_t members;		/* a tally for pcie_links_note_load() */
};

static struct pcie_link *find_link(const struct pcie_links *links, int64_t port)
{
	return map_get(&links->by_port, MAP_KEY(port));
}

static bool is_better(struct pci_link a, struct pci_link b)
{
	return pci_link_bytes_per_s(a) > pci_link_bytes_per_s(b);
}

static bool is_same(struct pci_link a, struct pci_link b)
{
	return a.gt_per_s == b.gt_per_s && a.width == b.width;
}

/* What both ends can do; unknown unless both have said. */
static struct pci_link best_of(const struct link_reading *reading)
{
	return reading->port_max.width ? pci_link_common(reading->device_max, reading->port_max)
				       : (struct pci_link){ 0 };
}

static enum verdict judge(const struct pcie_link *link)
{
	struct pci_link now = link->reading.now, best = best_of(&link->reading);
	bool slower = now.gt_per_s < best.gt_per_s, narrower = now.width < best.width;

	if (!now.width || !best.width || link->place.emulated)
		return NOT_JUDGED;
	if (!slower && !narrower)
		return AT_ITS_BEST;
	if (link->place.kind == CARD_GPU)
		return narrower && !(slower && now.gt_per_s <= SAVING_GT_PER_S) ? DEGRADED
										: DEGRADED_IF_FULL;
	return narrower || link->place.kind == CARD_ADAPTER ? DEGRADED : DEGRADED_IF_LOADED;
}

static void summarize(struct pcie_link *link, int64_t degraded)
{
	struct pcie_link_summary *summary = &link->summary;
	struct pci_link now = link->reading.now;
	bool is_loaded = link->loaded_ns != UNKNOWN, was_loaded = summary->loaded_ns != UNKNOWN;
	bool shows;

	if (summary->degraded == 1)
		shows = degraded == 1 && (is_better(summary->shown, now) ||
					  (is_same(summary->shown, now) && !was_loaded));
	else if (is_loaded != was_loaded)
		shows = degraded == 1 || is_loaded;
	else
		shows = degraded == 1 || is_better(now, summary->shown);
	if (shows)
		*summary = (struct pcie_link_summary){ now, .loaded_ns = link->loaded_ns,
						       degraded == 1 || is_loaded ? degraded
										  : UNKNOWN };
	summary->device_max = link->reading.device_max;
	summary->port_max = link->reading.port_max;
}

static void store_row(struct pcie_link *link, struct import *import, int64_t end_ns,
		      int64_t degraded)
{
	const struct link_reading *r = &link->reading;
	const struct link_place *place = &link->place;
	struct pci_name port = pci_address_name(link->port), above = pci_address_name(place->above);
	struct pci_name device = pci_address_name(place->device.address);
	struct pci_name endpoint = pci_address_name(place->endpoint);

	db_run(import->db,
	       "INSERT INTO stored_pcie_link_states (recording, t_ns, dt_ns, port, device, gt_per_s,"
	       " width, max_gt_per_s, max_width, link_bytes_per_s, state, degraded, endpoint, labels,"
	       " slot, port_above, device_max_gt_per_s, device_max_width, max_payload_bytes,"
	       " errors_counted, emulated)"
	       " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), INT(link->row_ns), INT(end_ns - link->row_ns),
	       TEXT(port.text), TEXT(device.text), known_real(r->now.gt_per_s),
	       known_count(r->now.width), known_real(best_of(r).gt_per_s),
	       known_count(best_of(r).width), known_real(pci_link_bytes_per_s(r->now)),
	       TEXT(state_names[r->state]), INT(degraded), known_name(&endpoint),
	       known_text(&place->labels), known_text(&place->slot), known_name(&above),
	       known_real(r->device_max.gt_per_s), known_count(r->device_max.width),
	       known_count(r->max_payload),
	       INT(place->has_error_counts && place->kernel_gets_errors), INT(place->emulated));
	if (place->has_error_counts && !place->kernel_gets_errors)
		import_problem(
			import, SOURCE_PCIE, "errors_unseen", link->row_ns, end_ns - link->row_ns,
			"The kernel does not handle the errors below root port %s, so a count "
			"of 0 proves nothing. Usually the firmware owns AER: read its event "
			"log, or boot with pcie_ports=native",
			pci_address_name(place->device.root_port).text);
	summarize(link, degraded);
	link->row_ns = end_ns;
}

static void forget_old_load(struct pcie_link *link, struct import *import, int64_t now_ns)
{
	if (link->degraded_to_ns == UNKNOWN || now_ns <= link->degraded_to_ns)
		return;
	if (link->degraded_to_ns > link->row_ns)
		store_row(link, import, link->degraded_to_ns, 1);
	link->degraded_to_ns = UNKNOWN;
}

/* @retrains says that the link's state, speed or width changes at @end_ns. */
static void end_row(struct pcie_link *link, struct import *import, int64_t end_ns, bool retrains)
{
	enum verdict verdict = judge(link);
	int64_t degraded = verdict == AT_ITS_BEST ? 0 : UNKNOWN;
	bool passes_through = link->place.kind == CARD_GPU && retrains &&
			      end_ns - link->trained_ns < GPU_GRACE_NS + import->interval_ns;

	if (!link->is_open)
		return;
	forget_old_load(link, import, end_ns);
	if (link->degraded_to_ns != UNKNOWN || (verdict == DEGRADED && !passes_through))
		degraded = 1;
	store_row(link, import, end_ns, degraded);
	link->is_open = false;
}

static void forget_load(struct pcie_link *link, int64_t now_ns)
{
	link->trained_ns = now_ns;
	link->load_to_ns = link->degraded_to_ns = link->loaded_ns = UNKNOWN;
}

static int64_t changed_ns(const struct snapshot *snapshot, int64_t device, const char *file)
{
	char path[96];
	const struct entry *entry;

	snprintf(path, sizeof(path), PCI_DEVICES "%s/%s", pci_address_name(device).text, file);
	entry = snapshot_get(snapshot, path);
	return entry ? entry->time_ns : UNKNOWN;
}

/*
 * Whether the link had a reading before the replay began. Its files are recorded only when they
 * change, and its maximum comes with the first reading. So a later reading has replaced that one.
 */
static bool lost_its_reading(const struct snapshot *snapshot, int64_t device)
{
	int64_t first_ns = changed_ns(snapshot, device, "max_link_width");

	return pci_link_load(snapshot, device, "max").width &&
	       (changed_ns(snapshot, device, "current_link_width") > first_ns ||
		changed_ns(snapshot, device, "current_link_speed") > first_ns);
}

/*
 * A link that is down cannot say so: the device stops answering. A function that never had a
 * reading may have no link at all, as when it is a virtual function given to a guest.
 */
static enum link_state state_of(const struct pcie_link *link, const struct snapshot *snapshot,
				struct pci_link now)
{
	int64_t device = link->place.device.address;

	if (!pci_is_awake(snapshot, device) || !pci_is_awake(snapshot, link->port))
		return LINK_ASLEEP;
	if (now.width)
		return LINK_UP;
	if (link->was_up || lost_its_reading(snapshot, device) ||
	    pci_link_is_silent(snapshot, device))
		return LINK_DOWN;
	return LINK_UNKNOWN;
}

static void keep_known(struct pci_link *kept, struct pci_link link)
{
	if (link.width)
		*kept = link;
}

static void read_link(struct pcie_link *link, const struct snapshot *snapshot,
		      struct import *import, int64_t now_ns)
{
	struct link_reading was = link->reading, is = was;
	int64_t device = link->place.device.address;
	bool retrains;

	is.now = pci_link_load(snapshot, device, "current");
	is.state = state_of(link, snapshot, is.now);
	if (is.state != LINK_UP)
		is.now = (struct pci_link){ 0 };
	keep_known(&is.device_max, pci_link_load(snapshot, device, "max"));
	keep_known(&is.port_max, pci_link_load(snapshot, link->port, "max"));
	is.max_payload = pci_max_payload(snapshot, device);
	retrains = is.state != was.state || !is_same(is.now, was.now);
	if (retrains || is.max_payload != was.max_payload ||
	    !is_same(is.device_max, was.device_max) || !is_same(is.port_max, was.port_max))
		end_row(link, import, now_ns, retrains);
	if (retrains)
		forget_load(link, now_ns);
	if (!link->is_open)
		link->row_ns = now_ns;
	link->reading = is;
	link->is_open = true;
	link->was_up |= is.state == LINK_UP;
}

void pcie_links_read(struct pcie_links *links, const struct snapshot *snapshot, int64_t now_ns)
{
	struct pcie_link *link;

	for (size_t cursor = 0; (link = map_next(&links->by_port, &cursor));)
		if (link->is_present)
			read_link(link, snapshot, links->import, now_ns);
}

static enum card_kind kind_of(const struct pci_function *endpoint)
{
	/* Ethernet, InfiniBand, SCSI, RAID, SAS and Fibre Channel. */
	static const int adapters[] = { 0x0200, 0x0207, 0x0100, 0x0104, 0x0107, 0x0c04 };

	for (size_t i = 0; i < COUNT_OF(adapters); i++)
		if (endpoint->class / 0x100 == adapters[i])
			return CARD_ADAPTER;
	return pci_is_gpu(endpoint) ? CARD_GPU : CARD_OTHER;
}

static bool is_below(const struct pci_tree *tree, const struct pci_function *function, int64_t port)
{
	for (int depth = function->depth; function && depth > 0; depth--) {
		if (function->parent == port)
			return true;
		function = pci_find(tree, function->parent);
	}
	return false;
}

static bool has_byte_counts(const struct snapshot *snapshot, int64_t address)
{
	for (struct pci_child child = { 0 }; pci_next_child(snapshot, address, &child);)
		if (snapshot_data(snapshot, RECORD_FILE, "%.*s/%s", SPAN_ARGS(child.path),
				  pci_child_kinds[child.basis].counters[0])
			    .data)
			return true;
	return false;
}

/* Fills in what depends on the functions below the link. */
static void find_members(struct link_place *place, const struct pci_tree *tree,
			 const struct snapshot *snapshot)
{
	struct pci_range range = pci_below_port(tree, place->device.root_port);
	struct {
		ARRAY(struct pci_function);
	} below = { 0 };
	bool is_switch = false;

	for (const struct pci_function *f = range.begin; f != range.end; f++) {
		if (!is_below(tree, f, place->device.parent))
			continue;
		is_switch |= f->link_port != place->device.parent;
		if (f->role == PCI_ENDPOINT)
			*APPEND(below) = *f;
	}
	if (below.count)
		pci_labels(&place->labels, snapshot,
			   (struct pci_range){ below.items, below.items + below.count });
	if (below.count && !is_switch) {
		place->endpoint = below.items[0].address;
		place->kind = kind_of(&below.items[0]);
		place->counts_itself = has_byte_counts(snapshot, place->endpoint);
	}
	free(below.items);
}

static struct link_place find_place(const struct pci_tree *tree, const struct snapshot *snapshot,
				    const struct pci_slots *slots,
				    const struct pci_function *device)
{
	const struct pci_function *port = pci_find(tree, device->parent);
	struct link_place place = {
		.device = *device,
		.endpoint = PCI_NONE,
		.above = port ? port->link_port : PCI_NONE,
		.emulated = pci_link_is_emulated(tree, device),
		.has_error_counts = aer_has_counts(snapshot, device->address) ||
				    aer_has_counts(snapshot, device->parent),
		.kernel_gets_errors =
			snapshot_get(snapshot, aer_service_path(device->root_port).text),
	};

	find_members(&place, tree, snapshot);
	buffer_set(&place.slot, pci_slot(slots, tree, device));
	return place;
}

static bool is_same_device(const struct pci_function *a, const struct pci_function *b)
{
	return a->address == b->address && a->vendor == b->vendor && a->device == b->device;
}

static bool is_same_place(const struct link_place *a, const struct link_place *b)
{
	return is_same_device(&a->device, &b->device) && a->endpoint == b->endpoint &&
	       a->above == b->above && a->has_error_counts == b->has_error_counts &&
	       a->kernel_gets_errors == b->kernel_gets_errors &&
	       span_equal(buffer_span(&a->labels), buffer_span(&b->labels)) &&
	       span_equal(buffer_span(&a->slot), buffer_span(&b->slot));
}

static void place_free(struct link_place *place)
{
	buffer_free(&place->labels);
	buffer_free(&place->slot);
}

static void place_link(struct pcie_links *links, struct link_place place, int64_t now_ns)
{
	int64_t port = place.device.parent;
	struct pcie_link *link = find_link(links, port);
	bool is_new = !link || !is_same_device(&link->place.device, &place.device);

	if (!link) {
		link = allocate(sizeof(*link));
		link->port = port;
		map_put(&links->by_port, MAP_KEY(link->port), link);
	}
	if (!is_same_place(&link->place, &place))
		end_row(link, links->import, now_ns, false);
	place_free(&link->place);
	if (is_new) {
		*link = (struct pcie_link){ port, .summary = { .loaded_ns = UNKNOWN, UNKNOWN } };
		forget_load(link, now_ns);
	}
	link->place = place;
	link->is_present = true;
}

void pcie_links_update(struct pcie_links *links, const struct pci_tree *tree,
		       const struct snapshot *snapshot, const struct pci_slots *slots,
		       struct import *import, int64_t now_ns)
{
	struct pcie_link *link;

	links->import = import;
	for (size_t cursor = 0; (link = map_next(&links->by_port, &cursor));)
		link->is_present = false;
	for (size_t i = 0; i < tree->functions.count; i++)
		if (tree->functions.items[i].ends_link)
			place_link(links,
				   find_place(tree, snapshot, slots, &tree->functions.items[i]),
				   now_ns);
	for (size_t cursor = 0; (link = map_next(&links->by_port, &cursor));) {
		if (link->is_present)
			continue;
		end_row(link, import, now_ns, false);
		forget_load(link, now_ns);
		link->was_up = false;
	}
	pcie_links_read(links, snapshot, now_ns);
}

void pcie_links_end(struct pcie_links *links, int64_t now_ns)
{
	struct pcie_link *link;

	for (size_t cursor = 0; (link = map_next(&links->by_port, &cursor));) {
		end_row(link, links->import, now_ns, false);
		forget_load(link, now_ns);
	}
}

/* Load counts only in an interval through which the link kept its speed and width. */
static void note_load(struct pcie_link *link, struct import *import, struct pcie_load load)
{
	double share = load.bytes_per_s / pci_link_bytes_per_s(link->reading.now);
	enum verdict verdict = judge(link);
	bool needs_full = verdict == DEGRADED_IF_FULL;

	if (!link->is_open || link->reading.state != LINK_UP || load.t_ns < link->trained_ns ||
	    share < (needs_full ? NEARLY_FULL_SHARE : LOAD_SHARE))
		return;
	if (!needs_full && link->loaded_ns == UNKNOWN)
		link->loaded_ns = load.t_ns;
	if (!needs_full && verdict != DEGRADED_IF_LOADED)
		return;
	if (load.t_ns > link->load_to_ns)
		link->load_from_ns = load.t_ns;
	link->load_to_ns = MAX(link->load_to_ns, load.t_ns + load.dt_ns);
	/* A burst too short for a verdict does not prolong one, or no margin would be long enough.
	 */
	if (needs_full && link->load_to_ns - link->load_from_ns < GPU_GRACE_NS)
		return;
	forget_old_load(link, import, link->load_from_ns);
	if (link->degraded_to_ns == UNKNOWN && link->load_from_ns > link->row_ns)
		store_row(link, import, link->load_from_ns, UNKNOWN);
	link->degraded_to_ns = link->load_to_ns + LOAD_MEMORY_NS;
	if (link->loaded_ns == UNKNOWN)
		link->loaded_ns = link->load_from_ns;
}

static struct pcie_link *next_above(const struct pcie_links *links, const struct pcie_link *link)
{
	struct pcie_link *above = find_link(links, link->place.above);

	/* Recorded paths that contradict each other could make a circle. */
	return above && above->place.device.depth < link->place.device.depth ? above : NULL;
}

/*
 * Where several cards share a counter, the traffic may be another's while this one saves power.
 * That is usual for a GPU, and a device that counts its own bytes can speak for itself.
 */
static bool may_carry_shared_load(const struct pcie_link *link)
{
	return judge(link) != DEGRADED_IF_FULL && !link->place.counts_itself;
}

void pcie_links_note_load(struct pcie_links *links, struct pci_range members, struct pcie_load load)
{
	struct pcie_link *link;
	size_t endpoints = 0;

	if (!(load.bytes_per_s >= LEAST_LOAD_BYTES_PER_S))
		return;
	for (const struct pci_function *f = members.begin; f != members.end; f++) {
		if (f->role != PCI_ENDPOINT)
			continue;
		endpoints++;
		for (link = find_link(links, f->link_port); link; link = next_above(links, link))
			link->members++;
	}
	for (const struct pci_function *f = members.begin; f != members.end; f++) {
		for (link = find_link(links, f->link_port); link; link = next_above(links, link)) {
			if (link->members &&
			    (link->members == endpoints || may_carry_shared_load(link)))
				note_load(link, links->import, load);
			link->members = 0;
		}
	}
}

void pcie_links_note_own_load(struct pcie_links *links, const struct pci_function *function,
			      struct pcie_load load)
{
	struct pcie_link *link;

	for (link = find_link(links, function->link_port); link; link = next_above(links, link))
		note_load(link, links->import, load);
}

struct pcie_link_summary pcie_links_summary(const struct pcie_links *links, int64_t port)
{
	const struct pcie_link *link = find_link(links, port);

	return link ? link->summary : (struct pcie_link_summary){ .loaded_ns = UNKNOWN, UNKNOWN };
}

static void link_free(void *pointer)
{
	struct pcie_link *link = pointer;

	place_free(&link->place);
	free(link);
}

void pcie_links_free(struct pcie_links *links)
{
	map_free(&links->by_port, link_free);
}
