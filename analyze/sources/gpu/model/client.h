/* One open of a device, from when it is first seen until it has been gone for a while. */
#pragma once

#include "analyze/sources/gpu/model/engine_counters.h"
#include "analyze/sources/gpu/model/fdinfo_cache.h"

/* What tells a client from the others of its device, best first. */
enum identity {
	IDENTITY_ID,	 /* drm-client-id */
	IDENTITY_FILE,	 /* the recorder's number for the open file */
	IDENTITY_PASID,	 /* old amdgpu's address space */
	IDENTITY_HOLDER, /* nothing: each descriptor is taken for a client */
};

struct client_key {
	int64_t device_id, identity, number;
};

struct client {
	struct client_key key;
	int64_t id;
	struct device *device;
	char *driver, *name; /* or NULL */
	int64_t first_ns, last_ns;

	size_t holder_count;
	bool was_held;		 /* it has a row in gpu_holders */
	int64_t oldest_start_ns; /* of all holders' processes, from the start of the run */
	double work;		 /* a running sum of its counters' rises, to compare holders by */
	/* The start of the interval in which its last holder went; UNKNOWN while it has one. */
	int64_t left_ns;

	struct sheet sheet;
	const void *reader; /* the holder whose text that is */
	bool has_text, has_drm_keys, has_memory, old_amdgpu;
	bool was_complete; /* the latest text was not cut short */
	bool is_malformed;
	struct named_list series, regions, keys;
	bool levels_changed;
	struct tick_reading ticks; /* its last drm-total-cycles */

	bool is_new;	  /* it was found while sampling, and no interval of it is settled yet */
	bool has_counted; /* its counters have a starting point */
	/* The frame that gave that starting point, until it is settled; else UNKNOWN. */
	int64_t opened_ns;
	int64_t read_ns, read_frame_ns; /* its latest reading: when, and in which frame */
	/* The samples from @measured_ns to @settled_ns are settled, by readings up to the third. */
	int64_t measured_ns, settled_ns, settled_read_ns;
	/* The interval that is unknown if its first reading stays its only one; else empty. */
	int64_t lone_from_ns, lone_to_ns;
	/* The block in which all its series are steady and tell no clock; else UNKNOWN. */
	int64_t steady_block_ns;
};

static inline bool client_driver_is(const struct client *client, const char *driver)
{
	return client->driver && !strcmp(client->driver, driver);
}

/* The client with this key, which is made if need be. NULL without memory. */
struct client *client_get(struct gpu *gpu, struct device *device, struct client_key key);
/* The same for a holder of @unread, which was seen but never read: it may become that client. */
struct client *client_identify(struct gpu *gpu, struct client *unread, struct device *device,
			       struct client_key key);
/* Replaces *@text, one of the client's strings, unless @value is empty. */
void client_set_text(struct gpu *gpu, char **text, struct span value);

/* Call after each frame's records. A sample settles the work of those that it read. */
void clients_end_frame(struct gpu *gpu);
/* Closes all rows at a gap or at the end; @end_ns is the time of the last frame before it. */
void clients_break(struct gpu *gpu, int64_t end_ns);
/* The earliest time for which work may still have to be placed. */
int64_t clients_unsettled_ns(const struct gpu *gpu);
void gpu_clients_free(struct gpu *gpu);
