/*
 * Terms are the text between the slashes of an event, such as "pmc=1,pmcxsel=0xf0" in
 * cpu/pmc=1,pmcxsel=0xf0/. This encodes them as the config words of a perf event, and decodes
 * those.
 */
#pragma once

#include "format/perf/pmu.h"

/* What sysfs says about a named event, in the files beside it. The spans borrow. */
struct event_traits {
	double scale;
	struct span unit;
	bool per_package; /* every CPU of a package reports the same count */
	bool level;	  /* .snapshot: readings are not to be subtracted */
};

/*
 * Encodes "NAME,TERM=VALUE,FLAG,name=LABEL" as perf does, and sets the type. A failure is -ENOENT
 * if the PMU lacks a name, else -EINVAL or -ERANGE; @error then names the field and its range.
 */
int terms_encode(const struct snapshot *snapshot, const char *pmu, struct span terms,
		 struct pmu_attr *attr, struct error *error);
/* Appends "pmc=0x6,pmcxsel=0xf4": each field that is not 0, then bits that no field covers. */
void terms_decode(struct buffer *out, const struct snapshot *snapshot, const char *pmu,
		  const struct pmu_attr *attr);
/* The traits of the event that @terms names. If it names none, just a scale of 1. */
struct event_traits terms_traits(const struct snapshot *snapshot, const char *pmu,
				 struct span terms);
/* The LABEL of name=LABEL; empty if there is none. */
struct span terms_label(struct span terms);
/* Whether @terms is a single name without a value, ignoring any name=LABEL. */
bool terms_lone_name(struct span terms, struct span *name);

/* The file of a named event, or NULL. As with perf, letter case need not match. */
const struct entry *terms_find_event(const struct snapshot *snapshot, const char *pmu,
				     struct span name);
/* Steps through the PMU's named events, from @after = NULL. The name is the path's last part. */
const struct entry *terms_next_event(const struct snapshot *snapshot, const char *pmu,
				     const struct entry *after);
/* Likewise through its fields. */
const struct entry *terms_next_field(const struct snapshot *snapshot, const char *pmu,
				     const struct entry *after);
