/* The wording of the GPU model's `problems` rows about clients. Callers decide which apply. */
#pragma once

#include "analyze/sources/gpu/model/account.h"

/* Why an amount of work is unknown. */
enum unknown_reason {
	REASON_NONE,
	REASON_KEY_ABSENT,	   /* the driver did not print the counter */
	REASON_MAYBE_NOT_COUNTING, /* it printed 0, which it also does while profiling is off */
	REASON_RESET,		   /* the counter wrapped, restarted or leapt */
	REASON_FELL,   /* it fell, and the readings ended before they told a dip from a restart */
	REASON_UNREAD, /* the time does not lie between two usable readings */
	/* These three are explained in loose_ends.h. */
	REASON_BEFORE_FOUND,
	REASON_AFTER_LAST_READING,
	REASON_UNFINISHED_JOB,
};

/* Reports why the client's work on @engine is unknown. Does nothing for REASON_NONE. */
void gpu_problem_unknown_work(struct gpu *gpu, const struct account *account,
			      const struct gpu_engine *engine, enum unknown_reason reason,
			      int64_t from_ns, int64_t to_ns);
/* The same for REASON_UNREAD, which needs no engine. */
void gpu_problem_unread(struct gpu *gpu, const struct account *account, int64_t from_ns,
			int64_t to_ns);

/* It had buffers in use but no work, on a driver that may not count a running job. */
void gpu_problem_standstill(struct gpu *gpu, const struct account *account, int64_t from_ns,
			    int64_t to_ns);

/* These four are about the client's whole life. Some of its keys could not be used. */
void gpu_problem_malformed_keys(struct gpu *gpu, const struct account *account);
/* Its fdinfo has the format of amdgpu before Linux 5.19. */
void gpu_problem_old_format(struct gpu *gpu, const struct account *account);
/* The recorder did not read it, since that can crash the kernel. */
void gpu_problem_never_read(struct gpu *gpu, const struct account *account);
/* It showed no engine. If it @has_drm_keys and its driver needs profiling, that was off. */
void gpu_problem_no_engines(struct gpu *gpu, const struct account *account, bool has_drm_keys);

/* A text in the present frame has "drm-" in it, but no line that starts with such a key. */
void gpu_problem_garbled_text(struct gpu *gpu, int pid);
