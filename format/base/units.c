#include "format/base/units.h"

#include "format/base/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

struct unit {
	const char *name;
	int64_t factor;
};

static const struct unit time_units[] = {
	{ "", NS_PER_S },
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "µs", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_S },
	{ "m", NS_PER_MINUTE },
	{ "min", NS_PER_MINUTE },
	{ "h", NS_PER_HOUR },
	{ "d", NS_PER_DAY },
	{ NULL },
};

static const struct unit size_units[] = {
	{ "", 1 },	    { "B", 1 },	       { "K", 1 << 10 },   { "KB", 1 << 10 },
	{ "KiB", 1 << 10 }, { "M", 1 << 20 },  { "MB", 1 << 20 },  { "MiB", 1 << 20 },
	{ "G", 1 << 30 },   { "GB", 1 << 30 }, { "GiB", 1 << 30 }, { NULL },
};

static struct span take_digits(struct span *text)
{
	struct span digits = { text->data, 0 };

	while (digits.size < text->size && text->data[digits.size] >= '0' &&
	       text->data[digits.size] <= '9')
		digits.size++;
	if (digits.size)
		span_skip(text, digits.size);
	return digits;
}

static int parse_quantity(struct span text, const struct unit *unit, int64_t *result)
{
	struct span whole, fraction = { 0 };
	int64_t total, part = 0;
	uint64_t count = 0;

	text = span_trim(text);
	whole = take_digits(&text);
	if (span_eat(&text, "."))
		fraction = take_digits(&text);
	while (unit->name && !span_is_nocase(span_trim(text), unit->name))
		unit++;
	if (!unit->name || !(whole.size + fraction.size))
		return -EINVAL;
	for (size_t i = fraction.size; i--;)
		part = (part + (fraction.data[i] - '0') * unit->factor) / 10;
	if ((whole.size && span_to_u64(whole, 10, &count) < 0) ||
	    __builtin_mul_overflow(count, unit->factor, &total) ||
	    __builtin_add_overflow(total, part, &total))
		return -ERANGE;
	*result = total;
	return 0;
}

int units_parse_time(struct span text, int64_t *ns)
{
	return parse_quantity(text, time_units, ns);
}

int units_parse_size(struct span text, int64_t *bytes)
{
	return parse_quantity(text, size_units, bytes);
}

struct label units_time(int64_t ns)
{
	int64_t seconds = ns / NS_PER_S;
	struct label label;
	size_t size = sizeof(label.text);

	if (seconds >= 3600)
		snprintf(label.text, size, "%" PRId64 " h %02d min", seconds / 3600,
			 (int)(seconds / 60 % 60));
	else if (seconds >= 120)
		snprintf(label.text, size, "%d min %02d s", (int)(seconds / 60),
			 (int)(seconds % 60));
	else if (!ns || ns >= NS_PER_S - NS_PER_MS / 2)
		snprintf(label.text, size, "%.*g s", seconds >= 99 ? 4 : 3, (double)ns / NS_PER_S);
	else
		snprintf(label.text, size, "%.3g ms", (double)ns / NS_PER_MS);
	return label;
}

struct label units_size(double bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct label label;
	size_t unit = 0;
	int decimals;

	for (; bytes >= 1024 && unit + 1 < COUNT_OF(names); unit++)
		bytes /= 1024;
	decimals = unit ? (bytes < 99.95) + (bytes < 9.995) : 0;
	snprintf(label.text, sizeof(label.text), "%.*f %s", decimals, bytes, names[unit]);
	return label;
}

struct label units_exact_time(int64_t ns)
{
	struct label label;
	int size = snprintf(label.text, sizeof(label.text), "%" PRId64 ".%09d", ns / NS_PER_S,
			    (int)(ns % NS_PER_S));

	while (label.text[size - 1] == '0')
		size--;
	size -= label.text[size - 1] == '.';
	memcpy(label.text + size, "s", 2);
	return label;
}
