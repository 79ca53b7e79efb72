#include "capture/sources/gpu/pace.h"

#define READS_PER_AGE 50
/* A client counts as working for this long after its counters have moved. */
#define WORKING_NS (500 * NS_PER_MS)

/*
 * A test may compile for seconds and then work for a moment. So around a command, a young client
 * that is not working is read at least this often.
 */
#define WAITING_PERIOD_NS (5 * NS_PER_MS)
#define WAITING_MAX_AGE_NS (10 * NS_PER_S)

/* Looks may take one part in this many of the time. They can save up for BUDGET_SAVED_NS. */
#define COMMAND_BUDGET_PARTS 4
#define BUDGET_PARTS 20
#define BUDGET_SAVED_NS NS_PER_S

static bool is_working(const struct pace *pace)
{
	return pace->worked_ns && pace->read_ns - pace->worked_ns < WORKING_NS;
}

void pace_note_read(struct pace *pace, const struct source *source, bool moved)
{
	int64_t interval_ns = source->options->interval_ns;

	if (is_working(pace) && pace->working_ns != FOREVER)
		pace->working_ns += source->t_ns - pace->read_ns;
	/* A client that is busy as the run starts has probably been so for long. */
	if (moved && !pace->found_ns && source->t_ns <= interval_ns)
		pace->working_ns = FOREVER;
	if (moved)
		pace->worked_ns = source->t_ns;
	pace->read_ns = source->t_ns;
}

int64_t pace_next_ns(const struct pace *pace, const struct source *source)
{
	int64_t age_ns = pace->found_ns ? pace->read_ns - pace->found_ns : FOREVER;
	int64_t period_ns = age_ns / READS_PER_AGE;

	if (is_working(pace))
		period_ns = MIN(period_ns, pace->working_ns / READS_PER_AGE);
	else if (source->options->command && age_ns < WAITING_MAX_AGE_NS)
		period_ns = MIN(period_ns, WAITING_PERIOD_NS);
	period_ns = MAX(period_ns, PACE_FASTEST_NS);
	return period_ns < source->options->interval_ns ? pace->read_ns + period_ns : FOREVER;
}

int64_t look_budget_spend(struct look_budget *budget, const struct source *source, int64_t cost_ns)
{
	int parts = source->options->command ? COMMAND_BUDGET_PARTS : BUDGET_PARTS;

	budget->paid_until_ns = MAX(budget->paid_until_ns, source->t_ns) + cost_ns * parts;
	return budget->paid_until_ns - BUDGET_SAVED_NS;
}
