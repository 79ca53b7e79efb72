/*
 * The clients that fdinfo shows. A client lives from when it is first seen until it has had no
 * holder for a while. Its work is kept in an account (account.h), and the rest is here: what
 * identifies it, its last fdinfo, its memory and its other keys.
 */
#pragma once

#include "analyze/sources/gpu/model/accounting.h"
#include "analyze/sources/gpu/model/fdinfo_cache.h"
#include "analyze/sources/gpu/model/levels.h"

/* The kind of number that tells a client from the others of its device, the most reliable first. */
enum client_identity {
	IDENTITY_ID,	 /* drm-client-id */
	IDENTITY_FILE,	 /* the recorder's number for the open file */
	IDENTITY_PASID,	 /* the id of the address space, which old amdgpu prints */
	IDENTITY_HOLDER, /* there is none, so each holder is taken for a client of its own */
};

/* Its bytes are a map's key, so it has no padding. */
struct gpu_client_key {
	int64_t device_id;
	int64_t identity; /* an enum client_identity */
	int64_t number;
};

struct gpu_client {
	struct gpu_client_key key;
	struct account account;
	struct gpu_levels levels;
	char *name; /* drm-client-name, or NULL */

	size_t holder_count;
	bool was_held; /* it has a row in gpu_holders */

	struct fdinfo_cache cache;
	/* The holder whose fdinfo is in @cache, or NULL. It is only compared, never followed. */
	const void *cached_holder;

	/* What its fdinfo has shown at any time. */
	bool was_read, has_drm_keys, has_memory, is_old_amdgpu, has_malformed_keys;
	bool last_text_was_complete; /* its latest fdinfo had an engine or memory line */
};

/* Finds the client that has @key, or creates it. The caller must add a holder to it. */
struct gpu_client *gpu_client_get(struct gpu *gpu, struct gpu_device *device,
				  struct gpu_client_key key);
/*
 * Likewise for a holder of @unread, a client that was never read and so has a stand-in key. If no
 * client has @key yet, @unread takes it and is returned.
 */
struct gpu_client *gpu_client_identify(struct gpu *gpu, struct gpu_client *unread,
				       struct gpu_device *device, struct gpu_client_key key);
/* The two times are as for accounting_hold(). */
void gpu_client_add_holder(struct gpu_client *client, int64_t since_ns, int64_t process_start_ns);
/* The holder was found gone at @time_ns. */
void gpu_client_remove_holder(struct gpu_client *client, const void *holder, int64_t time_ns);

/* Call after each frame's records. Stores changed levels and, at a sample, the clients' work. */
void gpu_clients_end_frame(struct gpu *gpu);
/* Closes all rows at a gap or at the end. @end_ns is the time of the last frame before it. */
void gpu_clients_break(struct gpu *gpu, int64_t end_ns);
/* The earliest time to which work of any client may still have to be assigned. */
int64_t gpu_clients_pending_since_ns(const struct gpu *gpu);
void gpu_clients_free(struct gpu *gpu);
