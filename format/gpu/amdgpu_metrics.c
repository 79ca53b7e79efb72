#include "format/gpu/amdgpu_metrics.h"

#include "format/base/macros.h"

#include <math.h>

/* SMU_THROTTLER_* in drivers/gpu/drm/amd/pm/swsmu/inc/amdgpu_smu.h */
#define POWER_BITS UINT64_C(0xff)
#define CURRENT_BITS (UINT64_C(0xff) << 16)
#define THERMAL_BITS (UINT64_C(0xffff) << 32)
#define HOTSPOT_BIT (UINT64_C(1) << 36)
#define OTHER_BITS (UINT64_C(3) << 56)

#define USUAL_HOTSPOT_LIMIT 110
#define NEARLY_AT_LIMIT 5 /* degrees */
#define LIGHT_LOAD_PERCENT 50
#define LEAST_RESIDENCY 0.01 /* as a share of all time */

/* A little-endian number in the data. Its offset is 0 if the version has no such number. */
struct metrics_field {
	unsigned offset;
	double scale;
	unsigned size; /* 0 stands for 2 bytes */
};

struct metrics_version {
	unsigned major, first_minor, last_minor;
	struct metrics_field figures[AMDGPU_FIGURES];
	unsigned mask_offset, residency_offset;
	const int *residency_causes;
	size_t residency_count;
};

/* All time, and then PROCHOT, the power limit, and the heat of socket, regulator and memory. */
static const int instinct_causes[] = {
	0, THROTTLE_THERMAL, THROTTLE_POWER, THROTTLE_THERMAL, THROTTLE_THERMAL, THROTTLE_THERMAL
};
/* PROCHOT, three power limits, and the heat of the CPU's cores, the GPU and the rest of the chip.
 */
static const int strix_causes[] = { THROTTLE_THERMAL, THROTTLE_POWER,	THROTTLE_POWER,
				    THROTTLE_POWER,   THROTTLE_THERMAL, THROTTLE_THERMAL,
				    THROTTLE_THERMAL };

#define CAUSES(list) .residency_causes = (list), .residency_count = COUNT_OF(list)
#define CARD_FIGURES                                                                \
	{                                                                           \
		{ 16, 1 }, { 22, 1 }, { 54, 1e6 }, { 4, 1 }, { 6, 1 }, { 76, 0.1 }, \
		{                                                                   \
			74, 1                                                       \
		}                                                                   \
	}
#define INSTINCT_FIGURES                                                  \
	{                                                                 \
		{ 12, 1 }, { 10, 1 }, [AMDGPU_HOTSPOT_CELSIUS] = { 4, 1 } \
	}

/* The figures are in the order of enum amdgpu_figure. Version 1.9 has no fixed layout. */
static const struct metrics_version versions[] = {
	{ 1, 1, 2, CARD_FIGURES },
	{ 1, 3, 3, CARD_FIGURES, .mask_offset = 112 },
	{ 1, 4, 5, INSTINCT_FIGURES },
	{ 1, 6, 6, INSTINCT_FIGURES, .residency_offset = 32, CAUSES(instinct_causes) },
	{ 1, 7, 8, INSTINCT_FIGURES, .residency_offset = 40, CAUSES(instinct_causes) },
	{ 2, 1, 1, { { 28, 0.01 }, { 40, 1e-3 }, { 64, 1e6 }, { 4, 0.01 } } },
	/* Renoir and Van Gogh both use 2.2, with different units for load and power. */
	{ 2, 2, 2, { [AMDGPU_HZ] = { 76, 1e6 }, { 4, 0.01 } }, .mask_offset = 120 },
	{ 2, 3, 4, { { 28, 0.01 }, { 40, 1e-3 }, { 76, 1e6 }, { 4, 0.01 } }, .mask_offset = 120 },
	{ 3,
	  0,
	  0,
	  { { 42, 1 }, { 112, 1e-3, 4 }, { 174, 1e6 }, { 4, 0.01 } },
	  .residency_offset = 228,
	  CAUSES(strix_causes) },
};

/* False if the number lies outside the data, or is all ones, which means "not filled in". */
static bool read_number(struct span data, size_t offset, size_t size, uint64_t *number)
{
	bool filled = false;

	*number = 0;
	if (offset > data.size || size > data.size - offset)
		return false;
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = (unsigned char)data.data[offset + i];

		*number |= (uint64_t)byte << 8 * i;
		filled |= byte != 0xff;
	}
	return filled;
}

static double read_figure(struct span data, struct metrics_field field)
{
	uint64_t number;

	if (!field.offset || !read_number(data, field.offset, field.size ?: 2, &number))
		return NAN;
	/* Dividing by 100 gives 38.12, which multiplying by 0.01 does not. */
	return field.scale < 1 ? (double)number / (int)(1 / field.scale + 0.5)
			       : (double)number * field.scale;
}

static void read_fixed(struct span data, const struct metrics_version *version,
		       struct amdgpu_metrics *metrics)
{
	uint64_t number;

	for (int i = 0; i < AMDGPU_FIGURES; i++)
		metrics->figures[i] = read_figure(data, version->figures[i]);
	metrics->has_mask =
		version->mask_offset && read_number(data, version->mask_offset, 8, &metrics->mask);
	metrics->residency_count = version->residency_count;
	for (size_t i = 0; i < version->residency_count; i++) {
		if (read_number(data, version->residency_offset + 4 * i, 4, &number))
			metrics->residency_causes = version->residency_causes;
		metrics->residencies[i] = (uint32_t)number;
	}
}

/* From enum amdgpu_metrics_attr_id. The residencies' ids follow in the order of instinct_causes. */
enum {
	ID_HOTSPOT = 0,
	ID_POWER = 3,
	ID_BUSY = 4,
	ID_FIRST_RESIDENCY = 9,
};

static void take_attribute(struct amdgpu_metrics *metrics, unsigned id, uint64_t number)
{
	if (id == ID_HOTSPOT) {
		metrics->figures[AMDGPU_HOTSPOT_CELSIUS] = (double)number;
	} else if (id == ID_POWER) {
		metrics->figures[AMDGPU_WATTS] = (double)number;
	} else if (id == ID_BUSY) {
		metrics->figures[AMDGPU_BUSY_PERCENT] = (double)number;
	} else if (id >= ID_FIRST_RESIDENCY &&
		   id < ID_FIRST_RESIDENCY + COUNT_OF(instinct_causes)) {
		metrics->residency_causes = instinct_causes;
		metrics->residency_count = COUNT_OF(instinct_causes);
		metrics->residencies[id - ID_FIRST_RESIDENCY] = (uint32_t)number;
	}
}

/*
 * Version 1.9 has a count, and then that many attributes. Each is a 64-bit tag and its values. The
 * tag's bits 0 to 9 give the number of values, bits 10 to 19 the id, and bits 20 to 23 the type:
 * u8, s8, u16, s16, u32, s32, u64 or s64.
 */
static bool read_attributes(struct span data, struct amdgpu_metrics *metrics)
{
	uint64_t count, tag, number;
	size_t at = 8;

	if (!read_number(data, 4, 4, &count))
		return false;
	while (count--) {
		size_t size, values;

		if (!read_number(data, at, 8, &tag) || (tag >> 20 & 15) > 7)
			return false;
		size = (size_t)1 << (tag >> 21 & 3);
		values = tag & 1023;
		if (values && read_number(data, at + 8, size, &number))
			take_attribute(metrics, tag >> 10 & 1023, number);
		at += 8 + values * size;
	}
	return at <= data.size;
}

bool amdgpu_metrics_parse(struct span data, struct amdgpu_metrics *metrics)
{
	unsigned major, minor;
	uint64_t header;

	*metrics = (struct amdgpu_metrics){ 0 };
	for (int i = 0; i < AMDGPU_FIGURES; i++)
		metrics->figures[i] = NAN;
	if (!read_number(data, 0, 4, &header) || (header & 0xffff) > data.size)
		return false;
	data.size = header & 0xffff;
	major = header >> 16 & 0xff;
	minor = header >> 24 & 0xff;
	if (major == 1 && minor == 9)
		return read_attributes(data, metrics);
	for (const struct metrics_version *row = versions; row < versions + COUNT_OF(versions);
	     row++) {
		if (major == row->major && minor >= row->first_minor && minor <= row->last_minor) {
			read_fixed(data, row, metrics);
			return true;
		}
	}
	return false;
}

static int reasons_of_mask(const struct amdgpu_metrics *metrics, double hotspot_limit)
{
	double hotspot = metrics->figures[AMDGPU_HOTSPOT_CELSIUS];
	uint64_t mask = metrics->mask;

	/* RDNA 3 and 4 set the hot spot's bit even when they are cold. */
	if (!(hotspot >=
	      (hotspot_limit > 0 ? hotspot_limit : USUAL_HOTSPOT_LIMIT) - NEARLY_AT_LIMIT))
		mask &= ~HOTSPOT_BIT;
	/* Cards also set the bits of power and current when they have little to do. */
	if (metrics->figures[AMDGPU_BUSY_PERCENT] < LIGHT_LOAD_PERCENT)
		mask &= ~(POWER_BITS | CURRENT_BITS);
	return (mask & POWER_BITS ? THROTTLE_POWER : 0) |
	       (mask & CURRENT_BITS ? THROTTLE_CURRENT : 0) |
	       (mask & THERMAL_BITS ? THROTTLE_THERMAL : 0) |
	       (mask & OTHER_BITS ? THROTTLE_OTHER : 0);
}

int amdgpu_metrics_reasons(const struct amdgpu_metrics *metrics,
			   const struct amdgpu_metrics *before, double hotspot_limit)
{
	const int *causes = metrics->residency_causes;
	uint32_t all_time = 0;
	int reasons = 0;

	if (metrics->has_mask)
		return reasons_of_mask(metrics, hotspot_limit);
	if (!causes || !before || before->residency_causes != causes)
		return THROTTLE_UNKNOWN;
	for (size_t i = 0; i < metrics->residency_count; i++) {
		uint32_t rise = metrics->residencies[i] - before->residencies[i];

		/* A wrap gives a small rise. This one is a restart, as after a reset. */
		if (rise > INT32_MAX)
			return THROTTLE_UNKNOWN;
		if (!causes[i])
			all_time = rise;
		else if (rise && rise >= LEAST_RESIDENCY * all_time)
			reasons |= causes[i];
	}
	return reasons;
}
