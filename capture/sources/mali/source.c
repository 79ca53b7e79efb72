/* The mali source: the hardware counters of every GPU that Panfrost drives. */
#include "capture/sources/mali/gpu.h"
#include "capture/sources/mali/profiling.h"
#include "format/mali/dump.h"
#include "format/mali/layout.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * The longest time between two dumps. A counter of cycles fills up in 4 s at 1 GHz, and some
 * counters rise by several in a cycle. Panfrost's job timeout is also 500 ms. So the last dump
 * before a hung job resets the GPU holds some work, and we can tell when a later dump repeats it.
 */
#define MAX_GAP_NS (500 * NS_PER_MS)
#define SEARCH_NS (2 * NS_PER_S)

struct mali {
	ARRAY(struct mali_gpu *) gpus;
	int64_t search_ns;
};

/* The last part of a link's target, held in @target; NULL if there is no such link. */
static const char *link_name(const struct source *source, const char *folder, const char *link,
			     char target[PATH_MAX])
{
	char path[PATH_MAX];
	ssize_t size;

	snprintf(path, sizeof(path), "%s/%s", folder + 1, link);
	size = readlinkat(source->root_fd, path, target, PATH_MAX - 1);
	if (size <= 0)
		return NULL;
	target[size] = '\0';
	return span_basename(span_of(target)).data;
}

static int found_node(struct source *source, const char *path, void *arg)
{
	const char *node = span_basename(span_of(path)).data;
	struct mali *mali = arg;
	char target[PATH_MAX];
	const char *name = link_name(source, path, "device/driver", target);
	size_t i = 0;

	if (!name || strcmp(name, "panfrost"))
		return 0;
	name = link_name(source, path, "device", target);
	if (!name)
		return 0;

	while (i < mali->gpus.count && strcmp(mali->gpus.items[i]->name, name))
		i++;
	if (i == mali->gpus.count) {
		if (ARRAY_RESERVE(mali->gpus, i + 1) < 0)
			return -ENOMEM;
		mali->gpus.items[i] = mali_gpu_new(name, source->root_fd);
		if (!mali->gpus.items[i])
			return -ENOMEM;
		mali->gpus.count++;
	}
	/* If the driver is bound again while we hold the old node open, the GPU gets a new node. */
	if (!mali->gpus.items[i]->counting)
		span_copy(span_of(node), mali->gpus.items[i]->node,
			  sizeof(mali->gpus.items[i]->node));
	mali->gpus.items[i]->seen = true;
	return 0;
}

/* Adds the GPUs that have appeared, and drops those that have gone. */
static int search(struct mali *mali, struct source *source)
{
	size_t kept = 0;
	int r;

	mali->search_ns = now_ns() + SEARCH_NS;
	for (size_t i = 0; i < mali->gpus.count; i++)
		mali->gpus.items[i]->seen = false;
	r = source_glob(source, "/sys/class/drm/renderD*", found_node, mali);
	if (r < 0)
		return r;
	for (size_t i = 0; i < mali->gpus.count; i++) {
		struct mali_gpu *gpu = mali->gpus.items[i];

		/* Keep a GPU that is counting. If it has gone, its next dump will fail. */
		if (gpu->seen || gpu->counting) {
			mali->gpus.items[kept++] = gpu;
			continue;
		}
		mali_gpu_forget(gpu, source);
		mali_gpu_free(gpu);
	}
	mali->gpus.count = kept;
	return 0;
}

static void describe(struct buffer *text, const struct source *source, const struct mali_gpu *gpu)
{
	struct span params =
		snapshot_data(&source->snapshot, RECORD_NOTE, "%s" MALI_PARAMS_NOTE, gpu->name);
	struct mali_layout layout;

	buffer_printf(text, "%s%s: ", text->size ? "; " : "", gpu->name);
	if (gpu->fault)
		buffer_printf(text, "%s", mali_advice(gpu->fault));
	else if (mali_layout_parse(&layout, params) == 0)
		buffer_printf(text, "%s, %u core%s, %u L2 slice%s%s", layout.model, layout.cores,
			      layout.cores == 1 ? "" : "s", layout.slices,
			      layout.slices == 1 ? "" : "s",
			      layout.product ? "" : " (unknown model: counters have no names)");
	else
		buffer_printf(text, "a Mali whose parameters are not understood");
}

static int mali_open(struct source *source)
{
	struct mali *mali = calloc(1, sizeof(*mali));
	struct buffer text = { 0 };
	bool any_works = false;
	int r;

	source->state = mali;
	source->max_gap_ns = MAX_GAP_NS;
	r = mali ? search(mali, source) : -ENOMEM;
	if (r < 0)
		return error_set(&source->status, r, "cannot look for GPUs: %s", strerror(-r));
	if (!mali->gpus.count)
		return error_set(&source->status, -ENODEV,
				 "no GPU with the Panfrost driver (Panthor and Arm's own driver "
				 "offer no such counters)");

	for (size_t i = 0; i < mali->gpus.count; i++) {
		mali->gpus.items[i]->fault = mali_gpu_start(mali->gpus.items[i], source);
		any_works |= !mali->gpus.items[i]->fault;
		describe(&text, source, mali->gpus.items[i]);
	}
	error_print(&source->status, "%s", buffer_text(&text));
	buffer_free(&text);
	if (!any_works && (source->required || source->options->list))
		return mali->gpus.items[0]->fault;

	/* Counters that are locked or busy now may be free later. */
	for (size_t i = 0; i < mali->gpus.count && !source->options->list; i++)
		if (mali->gpus.items[i]->fault)
			mali_gpu_fail(mali->gpus.items[i], source, mali->gpus.items[i]->fault);
	return 0;
}

static int mali_sample(struct source *source)
{
	struct mali *mali = source->state;
	int r = 0;

	for (size_t i = 0; i < mali->gpus.count && r == 0; i++)
		r = mali_gpu_sample(mali->gpus.items[i], source);
	if (r == 0 && now_ns() >= mali->search_ns && search(mali, source) == -ENOMEM)
		return -ENOMEM;
	return r;
}

static void mali_close(struct source *source)
{
	struct mali *mali = source->state;

	if (!mali)
		return;
	for (size_t i = 0; i < mali->gpus.count; i++)
		mali_gpu_free(mali->gpus.items[i]);
	free(mali->gpus.items);
	free(mali);
	source->state = NULL;
}

const struct source_type mali_source = {
	.id = SOURCE_MALI,
	/* Counting keeps the GPU powered, which a ring that runs for ever must not do unasked. */
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT | SOURCE_NOT_IN_RING,
	.open = mali_open,
	.sample = mali_sample,
	.close = mali_close,
	.change_settings = profiling_enable,
	.restore_settings = profiling_restore,
};
