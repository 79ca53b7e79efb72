/*
 * The text of /proc/PID/fdinfo/FD for a DRM or accel device, as specified in Linux's
 * Documentation/gpu/drm-usage-stats.rst. A text has one "KEY: VALUE" on each line, such as
 * "drm-engine-render: 5000 ns". The parser knows the forms of the keys, and takes the names of
 * drivers, engines and memory regions as they come.
 */
#pragma once

#include "format/base/span.h"

enum fdinfo_kind {
	/* Keys of an engine, which the field's @name names. */
	FDINFO_BUSY_NS,
	FDINFO_CYCLES,
	FDINFO_TOTAL_CYCLES,
	FDINFO_CAPACITY,
	FDINFO_MAXFREQ,
	FDINFO_CURFREQ,
	/* Keys of a memory region, likewise. */
	FDINFO_TOTAL,
	FDINFO_RESIDENT,
	FDINFO_SHARED,
	FDINFO_ACTIVE,
	FDINFO_PURGEABLE,
	FDINFO_OLD_RESIDENT, /* amdgpu's earlier names for FDINFO_RESIDENT */
	/* Keys of the client as a whole. */
	FDINFO_DRIVER,
	FDINFO_CLIENT_ID,
	FDINFO_PDEV,
	FDINFO_CLIENT_NAME,
	FDINFO_PROCFS, /* pos, flags, mnt_id, ino and lock, which any file has */
	FDINFO_OTHER,
};

#define FDINFO_ENGINE_KINDS (FDINFO_CURFREQ + 1)

/* One parsed line. Its spans point into the text, or at constant strings. */
struct fdinfo_field {
	enum fdinfo_kind kind;
	struct span key;  /* such as "drm-engine-render" */
	struct span name; /* the engine or region, such as "render"; else the whole key */
	struct span text; /* all that follows the colon, trimmed */
	/*
	 * Whether @text is a whole number below 2^63 in a unit that suits the key. Then @value is
	 * in bytes, Hz or ns, or for FDINFO_OTHER in whatever @unit the driver named.
	 */
	bool valid;
	int64_t value;
	struct span unit;
};

/* False for a line that is not "KEY: VALUE". */
bool fdinfo_parse_line(struct span line, struct fdinfo_field *field);
/* Parses what follows the colon of a key whose kind is known. The key and name stay empty. */
void fdinfo_parse_value(enum fdinfo_kind kind, struct span text, struct fdinfo_field *field);
/* Moves the next field out of @rest; false at the end. Keys can repeat: the first one counts. */
bool fdinfo_next(struct span *rest, struct fdinfo_field *field);

/* What a text says about its client as a whole. A span is empty if its key is absent. */
struct fdinfo_summary {
	struct span driver, pdev, name;
	bool has_id, has_pasid, has_ino;
	int64_t id, pasid, ino;
	bool has_drm_keys;
	bool old_amdgpu; /* the format of Linux 5.14 to 5.18, which has no drm- key */
	/* It has keys beyond FDINFO_PROCFS, but not a GPU's: it is a dma-buf or the like. */
	bool foreign;
	bool has_engines, has_memory;
	uint64_t work; /* the sum of all busy counters, which may wrap; it changes with any work */
};

void fdinfo_summarize(struct span text, struct fdinfo_summary *summary);
/*
 * Whether "drm-" is anywhere in the text, as in an fdinfo that was pasted with a prefix on each
 * line. False for a dma-buf's text, since a buffer's name may contain anything.
 */
bool fdinfo_mentions_drm(struct span text);
