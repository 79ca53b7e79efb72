#include "capture/sources/gpu/opens.h"

#include "capture/sources/gpu/pace.h"

#include <inttypes.h>

/* The looks of a hunt come 0, 2, 4, 8, 16 and 32 ms after the open. */
#define HUNT_TRIES 6
/* Each new open prolongs a hunt. After this long, we give up on the earlier ones. */
#define HUNT_MAX_NS (64 * NS_PER_MS)
/* An event comes within this time of the frame that saw its client come or go. */
#define REPORT_DELAY_NS (20 * NS_PER_MS)
/* It takes the recorder a moment to hear of an open. */
#define WAKE_DELAY_NS NS_PER_MS

bool opens_look_is_due(const struct opens *opens, const struct source *source, int new_opens)
{
	return new_opens || source->t_ns >= opens_next_look_ns(opens);
}

/* Not the first look: inotify reports an open just before the descriptor exists. */
bool opens_need_wide_look(const struct opens *opens)
{
	return opens->unfound && (opens->tries == 1 || opens->tries == HUNT_TRIES - 1);
}

int64_t opens_next_look_ns(const struct opens *opens)
{
	return opens->unfound ? opens->retry_ns : FOREVER;
}

/* How many of @events belong neither to one of @clients nor to an @early one. */
static int unexplained(struct unreported *early, int events, int clients, int64_t since_ns,
		       int64_t t_ns)
{
	events -= clients;
	if (since_ns - early->seen_ns <= REPORT_DELAY_NS)
		events -= early->count;
	if (clients)
		early->seen_ns = t_ns;
	early->count = MAX(-events, 0);
	return MAX(events, 0);
}

static void end_hunt(struct opens *opens, struct source *source)
{
	int64_t from_ns = MAX(opens->since_ns - WAKE_DELAY_NS, opens->missed_until_ns);

	if (opens->closed) {
		source_note(source, "missed_opens",
			    "count: %d\nfrom_ns: %" PRId64 "\nto_ns: %" PRId64 "\n", opens->closed,
			    from_ns, opens->closed_ns);
		opens->missed_until_ns = opens->closed_ns;
	}
	opens->given_up += opens->unfound;
	opens->unfound = opens->closed = 0;
}

void opens_settle(struct opens *opens, struct source *source, struct open_counts counts)
{
	int64_t t_ns = source->t_ns;
	int closes = unexplained(&opens->lost, counts.closes, counts.lost, counts.since_ns, t_ns);
	bool looked = opens_look_is_due(opens, source, counts.opens);

	if (!opens->unfound) {
		opens->since_ns = counts.since_ns;
		opens->began_ns = t_ns;
	}
	if (counts.opens) {
		opens->hunt_ns = t_ns;
		opens->tries = 0;
	}
	opens->unfound = unexplained(&opens->found, opens->unfound + counts.opens, counts.found,
				     counts.since_ns, t_ns);
	opens->closed = MIN(opens->closed + closes, opens->unfound);
	if (closes)
		opens->closed_ns = now_ns() - source->start_ns;
	if (looked) {
		opens->retry_ns = MAX(opens->hunt_ns + (PACE_FASTEST_NS << opens->tries),
				      t_ns + PACE_FASTEST_NS);
		opens->tries++;
	}
	if (opens->tries == HUNT_TRIES && opens->unfound > opens->closed)
		source_note(source, "unfound_opens", "count: %d\nfrom_ns: %" PRId64 "\n",
			    opens->unfound - opens->closed, opens->began_ns);
	if (opens->closed == opens->unfound || opens->tries == HUNT_TRIES || source->last) {
		end_hunt(opens, source);
	} else if (counts.opens && t_ns - opens->began_ns > HUNT_MAX_NS) {
		int still_open = MIN(opens->unfound - opens->closed, counts.opens);

		end_hunt(opens, source);
		opens->unfound = still_open;
		opens->given_up -= still_open;
		opens->since_ns = counts.since_ns;
		opens->began_ns = t_ns;
	}
}
