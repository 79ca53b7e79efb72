/* A scene is all that top knows about one moment. It is made by replaying a window around it. */
#pragma once

#include "analyze/live/workspace.h"
#include "analyze/top/journal.h"
#include "analyze/top/sheet.h"

/* While top follows a recording, it applies the rules to this much of it, and to the margin. */
#define JUDGED_NS (3 * NS_PER_MINUTE)

struct scene {
	struct workspace workspace;
	ARRAY(struct sheet) sheets; /* in the order of the screen; the last one lists the journal */
	struct journal journal;

	/* The moment. Without one, @run is empty. */
	struct run_name run;
	struct time_span moment;
	int64_t step_ns;   /* the length of a moment */
	struct label time; /* the device's clock at its end; empty if it has none */
	char host[TYPED_MOST];

	int64_t judged_ns; /* the end of the moment at which the rules were last applied */
	bool has_news;	   /* there has been an event since */
};

/* Returns 0, or a negative errno after a message. Close it in any case. */
int scene_open(struct scene *scene);
void scene_close(struct scene *scene);

/*
 * Shows the moment that ends at @t_ns, or at the run's last sample if that is earlier. With
 * @judges, the findings of the last minutes are made again if that is due. Returns 0, or a negative
 * errno after a message.
 */
int scene_show(struct scene *scene, const struct import_job *job, const struct run_info *run,
	       int64_t t_ns, bool judges);
/* Lists the journal in its sheet again, after either has changed. */
void scene_list_journal(struct scene *scene);

struct sheet *scene_journal_sheet(const struct scene *scene);
/* The entry that a line of that sheet shows, or NULL. */
const struct journal_entry *scene_entry_at(const struct scene *scene, size_t line);
