/*
 * The overview with which a report on several hosts opens. Like a run's report, it is gathered once
 * from the public views, and then rendered. docs/report.md says what it holds.
 */
#pragma once

#include "analyze/report/humanize.h"

/* A run, and the time that it covers on its host's CLOCK_BOOTTIME. */
struct host_run {
	struct window window;
	const char *boot_id; /* empty if unknown */
	int64_t start_ns;    /* at t_ns = 0 */
};

/* The runs of one host name. Runs without a name are one host only if they are of one boot. */
struct host {
	const char *name;	     /* empty if unknown */
	const char *title;	     /* for people */
	ARRAY(struct host_run) runs; /* by boot, and within a boot in order of time */
	double recorded_ns;	     /* time that two runs share counts once */
	/* The ends of those runs whose clock was set, in seconds since 1970; NaN if there is none.
	 */
	double first_s, last_s;
	int64_t last_run; /* the run that ends at last_s, or else the last in the input */
	bool ended;	  /* that run has its end */
	bool has_undated_run, damaged;
	size_t findings[SEVERITY_UNKNOWN + 1];
	size_t unchecked; /* how many topics were not measured in some run */
};

/* What one rule found on one host, and the longest of those findings. */
struct host_findings {
	const struct host *host;
	size_t count;
	double total_ns;
	int64_t recording, t_ns, dt_ns;
	const char *title;
};

struct rule_findings {
	const char *rule;
	enum severity severity;
	size_t count;
	ARRAY(struct host_findings) hosts; /* the worst first */
};

struct overview {
	struct report page; /* only its facts, its sections and its arena are used */
	ARRAY(struct host) hosts;
	size_t runs;
	ARRAY(struct rule_findings) rules; /* faults first */
};

/*
 * @db is as database_select() leaves it. Starting from { 0 }, this lists the hosts, also those that
 * have no run in the window. It is cheap, so that the caller can see whether there are several.
 */
void overview_list_hosts(struct overview *overview, struct db *db);

struct overview_scope {
	bool is_window;	  /* --from or --to was given */
	bool has_damage;  /* some input could not be read */
	bool runs_follow; /* the report goes on with each run in full */
};

/* Gathers the rest. Returns 0, or -EIO after a message. */
int overview_gather(struct overview *overview, struct db *db, struct overview_scope scope);
void overview_free(struct overview *overview);

/* How many of a rule's hosts a terminal shows, and a page shows unfolded. */
static inline size_t rule_hosts_shown(const struct rule_findings *rule)
{
	return MIN(rule->hosts.count, rule->severity <= SEVERITY_LIMIT ? 3U : 1U);
}

/* "link_degraded: 5 faults on 4 hosts" */
struct phrase rule_heading(const struct rule_findings *rule);
/* Appends "web-3, 2 times: " and the title of the longest finding. */
void rule_describe_host(struct buffer *text, const struct host_findings *found);
/* What stands in place of the rules if they found nothing at all. */
#define NO_FINDINGS "None, in what the rules could check."

/* Each starts the output. In a terminal and on a page, the overview counts as the first run. */
void render_terminal_overview(const struct overview *overview);
void render_json_overview(struct json_writer *out, const struct overview *overview);
void render_html_overview(FILE *file, const struct overview *overview, bool is_last);
