#include "format/log/messages.h"

#include <assert.h>
#include <ctype.h>

#define XID(number) "NVRM: Xid (PCI:%d)%s: " number ","
#define XID_PROCESS " pid=%p, name=%c,"

/* The messages are no ABI. They are those of Linux 6.12 and 7.2, and of NVIDIA's driver 595. */
static const struct log_message messages[] = {
	/* mm/oom_kill.c. The line starts with the cause, such as "Memory cgroup out of memory". */
	{ EVENT_OOM_KILL, "%sKilled process %p (%c) total-vm:%nkB", 0,
	  ", anon-rss:%nkB, file-rss:%nkB, shmem-rss:%nkB" },
	{ EVENT_NONE, "cma: %salloc failed, req-size: %n pages" },

	/* amdgpu_job.c, amdgpu_device.c, gmc_v*.c, amdgpu_cs.c and pm/swsmu. */
	{ EVENT_GPU_HANG, "%sring %s timeout, signaled seq=%n, emitted seq=%n" },
	{ EVENT_GPU_HANG, "%sring %s timeout, but soft recovered" },
	{ EVENT_NONE, "%sProcess information: process %c pid %p thread %t pid %n" },
	{ EVENT_NONE, "amdgpu %s Process %c pid %p thread %t pid %n" },
	{ EVENT_NONE, "amdgpu %s in process %c pid %p thread %t pid %n" },
	{ EVENT_GPU_RESET, "amdgpu %sStarting %s ring reset" },
	{ EVENT_GPU_RESET, "amdgpu %sRing %s reset succeeded" },
	{ EVENT_GPU_RESET, "amdgpu %sRing %s reset failed" },
	{ EVENT_GPU_RESET, "%sGPU reset begin!" },
	{ EVENT_GPU_RESET, "%sGPU reset(%n) succeeded!" },
	{ EVENT_GPU_RESET, "%sGPU reset(%n) failed" },
	{ EVENT_NONE, "%sVRAM is lost due to GPU reset!" },
	{ EVENT_GPU_FAULT, "%spage fault (src_id:%n ring:%n vmid:%n pasid:%n", 0,
	  ", for process %c pid %p thread %t pid %n" },
	{ EVENT_GPU_FAULT, "%sNot enough memory for command submission!" },
	{ EVENT_DEVICE_LOST, "amdgpu %sdevice lost from bus!" },
	{ EVENT_THERMAL, "%sGPU thermal throttling temperature reached", LOG_HARMLESS },
	{ EVENT_THERMAL, "%sGPU over temperature range(SW CTF) detected!" },

	/* i915_gpu_error.c and gt/intel_reset.c. */
	{ EVENT_GPU_HANG, "i915 %s[drm] %c[%p] context reset due to GPU hang" },
	{ EVENT_GPU_HANG, "%sGPU HANG: ecode %n:", 0, "%s, in %c [%p]" },
	{ EVENT_GPU_RESET, "i915 %sResetting %s for %s" },

	/* xe_guc_submit.c, xe_gt.c and xe_device.c. */
	{ EVENT_GPU_HANG, "%sTimedout job: seqno=%n", 0, "%s in %c [%p]" },
	{ EVENT_GPU_RESET, "%sEngine reset: engine_class=%s," },
	{ EVENT_GPU_RESET, "xe %sreset started" },
	{ EVENT_GPU_RESET, "xe %sreset done" },
	{ EVENT_GPU_RESET, "xe %sreset failed" },
	{ EVENT_DEVICE_LOST, "%sXe has declared device %s as wedged" },

	/* msm_gpu.c and adreno/. */
	{ EVENT_GPU_HANG, "%shangcheck recover!", LOG_THEN_RESETS },
	{ EVENT_NONE, "%soffending task: %c (", LOG_CUT },
	{ EVENT_GPU_FAULT, "%sgpu fault ring %n" },
	{ EVENT_GPU_FAULT, "*** gpu fault:" },

	/* panfrost_job.c, panfrost_mmu.c, panfrost_gpu.c, panthor_sched.c and panthor_mmu.c. */
	{ EVENT_GPU_HANG, "%sgpu sched timeout, js=%n", LOG_THEN_RESETS },
	{ EVENT_GPU_FAULT, "%sjs fault, js=%n, status=%s," },
	{ EVENT_GPU_FAULT, "%sUnhandled Page fault in AS%n" },
	{ EVENT_GPU_FAULT, "pan%sGPU Fault %s (%s)" },
	{ EVENT_GPU_HANG, "panthor %sjob timeout", 0, ": pid=%p, comm=%c, seqno=" },
	{ EVENT_GPU_HANG, "%sCSG slot %n progress timeout" },
	{ EVENT_GPU_FAULT, "panthor %sCS_FATAL" },

	/* v3d, etnaviv, lima, and the NPUs ivpu and rocket. */
	{ EVENT_GPU_HANG, "%sResetting GPU for hang.", LOG_THEN_RESETS },
	{ EVENT_GPU_FAULT, "v3d %sMMU error from client %s (" },
	{ EVENT_GPU_HANG, "%srecover hung GPU!", LOG_THEN_RESETS },
	{ EVENT_GPU_HANG, "[drm:lima_%sjob timeout" },
	{ EVENT_GPU_HANG, "lima %sjob timeout" },
	{ EVENT_GPU_RESET, "intel_vpu %sRecovery triggered by %s" },
	{ EVENT_GPU_HANG, "%sNPU job timed out" },

	/* NVIDIA's kernel_rc.c, with the numbers of nverror.h. */
	{ EVENT_DEVICE_LOST, XID("79"), 0, XID_PROCESS, "the GPU fell off the bus" },
	{ EVENT_GPU_FAULT, XID("13"), 0, XID_PROCESS, "a graphics exception" },
	{ EVENT_GPU_FAULT, XID("31"), 0, XID_PROCESS, "a page fault" },
	{ EVENT_GPU_RESET, XID("43"), 0, XID_PROCESS, "a channel was reset" },
	{ EVENT_GPU_RESET, XID("45"), LOG_HARMLESS, XID_PROCESS, "a channel was removed" },
	{ EVENT_GPU_FAULT, XID("48"), 0, XID_PROCESS, "a double-bit ECC error" },
	{ EVENT_GPU_FAULT, XID("63"), LOG_HARMLESS, XID_PROCESS, "a page of memory was retired" },
	{ EVENT_GPU_FAULT, XID("74"), 0, XID_PROCESS, "an NVLink error" },
	{ EVENT_GPU_HANG, XID("119"), 0, XID_PROCESS, "the GSP firmware did not answer" },
	{ EVENT_GPU_FAULT, XID("%n"), 0, XID_PROCESS },

	/* drivers/pci: pcie/aer.c, pcie/dpc.c, hotplug/pciehp_ctrl.c and pci.c. */
	{ EVENT_PCIE_ERROR, "%sPCIe Bus Error: severity=Correct%s", LOG_HARMLESS },
	{ EVENT_PCIE_ERROR, "%sPCIe Bus Error: severity=%s" },
	/* The firmware relayed this error, and the line does not tell how bad it was. */
	{ EVENT_PCIE_ERROR, "%saer_status: 0x%s", LOG_HARMLESS },
	{ EVENT_LINK_DOWN, "%scontainment event, status:%s" },
	{ EVENT_LINK_DOWN, "%sSlot(%s): Link Down", LOG_HARMLESS },
	{ EVENT_NONE, "%savailable PCIe bandwidth, limited by %s" },

	/* drivers/thermal: thermal_core.c and intel/therm_throt.c. */
	{ EVENT_THERMAL, "thermal %scritical temperature reached" },
	{ EVENT_THERMAL, "%stemperature is above threshold, cpu clock is throttled", LOG_HARMLESS },
};

static_assert(COUNT_OF(messages) <= LOG_MESSAGES_MOST, "raise LOG_MESSAGES_MOST");

const char *event_kind_name(enum event_kind kind)
{
	static const char *const names[EVENT_KINDS] = {
		[EVENT_GPU_HANG] = "gpu_hang",	     [EVENT_GPU_RESET] = "gpu_reset",
		[EVENT_GPU_FAULT] = "gpu_fault",     [EVENT_CRASH_DUMP] = "crash_dump",
		[EVENT_PCIE_ERROR] = "pcie_error",   [EVENT_LINK_DOWN] = "link_down",
		[EVENT_DEVICE_LOST] = "device_lost", [EVENT_OOM_KILL] = "oom_kill",
		[EVENT_THERMAL] = "thermal",
	};

	return names[kind];
}

/* Takes the text of the placeholder @letter from the front of @rest. @literal must follow it. */
static bool take_placeholder(char letter, struct span literal, struct span *rest,
			     struct span *taken)
{
	const char *end = rest->data + rest->size;

	if (letter == 'n' || letter == 'p') {
		const char *digit = rest->data;

		while (digit < end && isdigit((uint8_t)*digit))
			digit++;
		end = digit > rest->data ? digit : NULL;
	} else if (literal.size) {
		end = memmem(rest->data, rest->size, literal.data, literal.size);
	}
	if (!end)
		return false;
	*taken = (struct span){ rest->data, (size_t)(end - rest->data) };
	span_skip(rest, taken->size);
	return true;
}

static bool keep_placeholder(char letter, struct span taken, struct log_match *match)
{
	if (letter == 'c')
		match->comm = taken;
	else if (letter == 't')
		match->thread = taken;
	else if (letter == 'd')
		match->pci_slot = taken;
	return letter != 'p' || span_to_i64(taken, &match->pid) >= 0;
}

/* Matches @pattern right after match->text, which it extends. It changes nothing if it fails. */
static bool extend(const char *pattern, struct span text, struct log_match *match)
{
	struct log_match longer = *match;
	struct span rest = text;

	span_skip(&rest, match->text.size);
	while (*pattern) {
		char letter = *pattern == '%' ? pattern[1] : '\0';
		struct span literal, taken;

		pattern += letter ? 2 : 0;
		literal = (struct span){ pattern, strcspn(pattern, "%") };
		if (letter && (!take_placeholder(letter, literal, &rest, &taken) ||
			       !keep_placeholder(letter, taken, &longer)))
			return false;
		if (!span_equal((struct span){ rest.data, MIN(rest.size, literal.size) }, literal))
			return false;
		span_skip(&rest, literal.size);
		pattern += literal.size;
	}
	longer.text.size = text.size - rest.size;
	*match = longer;
	return true;
}

bool log_message_find(struct span text, struct log_match *match)
{
	for (size_t i = 0; text.data && i < COUNT_OF(messages); i++) {
		*match = (struct log_match){ &messages[i], i, { text.data, 0 } };
		if (!extend(messages[i].pattern, text, match))
			continue;
		if (messages[i].optional)
			extend(messages[i].optional, text, match);
		return true;
	}
	return false;
}
