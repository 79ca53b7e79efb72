/*
 * Other sources know things about GPUs too. Mali's counters, for example, tell the load while
 * fdinfo has no busy time. Their report parts offer that here, and the GPU's rules then judge it.
 */
#pragma once

#include "analyze/report/gather.h"

/* A part that makes offers has an order between these two. */
#define GPU_OFFERS_OPEN 20
#define GPU_OFFERS_CLOSE 40

/* Makes @hz the device's clock, unless it already has one. */
void gpu_offer_clock(struct gathering *g, const char *device, const struct series *hz);
/*
 * Makes @busy the load of the device as a whole, unless the load of one of its engines is known.
 * @samples reads the same series sample by sample.
 */
void gpu_offer_load(struct gathering *g, const char *device, const struct series *busy,
		    struct track_query samples);
/* Adds @text, such as the model, to the device's entry in the report's list of GPUs. */
void gpu_offer_description(struct gathering *g, const char *device, const char *text);
