#include "format/gpu/fdinfo.h"

#include "format/base/macros.h"

enum quantity {
	QUANTITY_ANY,
	QUANTITY_COUNT,
	QUANTITY_TIME,
	QUANTITY_FREQUENCY,
	QUANTITY_SIZE,
};

static const char *const base_units[] = {
	[QUANTITY_COUNT] = "",
	[QUANTITY_TIME] = "ns",
	[QUANTITY_FREQUENCY] = "Hz",
	[QUANTITY_SIZE] = "bytes",
};

static const struct unit {
	const char *name;
	enum quantity quantity;
	int64_t factor;
} units[] = {
	{ "ns", QUANTITY_TIME, 1 },
	{ "KiB", QUANTITY_SIZE, 1 << 10 },
	{ "MiB", QUANTITY_SIZE, 1 << 20 },
	{ "GiB", QUANTITY_SIZE, 1 << 30 },
	{ "kB", QUANTITY_SIZE, 1 << 10 }, /* old amdgpu divides by 1024 */
	{ "Hz", QUANTITY_FREQUENCY, 1 },
	{ "KHz", QUANTITY_FREQUENCY, 1000 },
	{ "MHz", QUANTITY_FREQUENCY, 1000000 },
};

static const enum quantity quantities[FDINFO_OTHER + 1] = {
	[FDINFO_BUSY_NS] = QUANTITY_TIME,
	[FDINFO_CYCLES] = QUANTITY_COUNT,
	[FDINFO_TOTAL_CYCLES] = QUANTITY_COUNT,
	[FDINFO_CAPACITY] = QUANTITY_COUNT,
	[FDINFO_MAXFREQ] = QUANTITY_FREQUENCY,
	[FDINFO_CURFREQ] = QUANTITY_FREQUENCY,
	[FDINFO_TOTAL... FDINFO_OLD_RESIDENT] = QUANTITY_SIZE,
	[FDINFO_CLIENT_ID] = QUANTITY_COUNT,
};

struct key_rule {
	const char *text;
	enum fdinfo_kind kind;
};

static const struct key_rule whole_keys[] = {
	{ "drm-driver", FDINFO_DRIVER }, { "drm-client-id", FDINFO_CLIENT_ID },
	{ "drm-pdev", FDINFO_PDEV },	 { "drm-client-name", FDINFO_CLIENT_NAME },
	{ "pdev", FDINFO_PDEV },	 { "pos", FDINFO_PROCFS },
	{ "flags", FDINFO_PROCFS },	 { "mnt_id", FDINFO_PROCFS },
	{ "ino", FDINFO_PROCFS },	 { "lock", FDINFO_PROCFS },
};

/* What follows "drm-" in a key. The first match wins, so a prefix goes below its longer forms. */
static const struct key_rule key_prefixes[] = {
	{ "engine-capacity-", FDINFO_CAPACITY },
	{ "engine-", FDINFO_BUSY_NS },
	{ "total-cycles-", FDINFO_TOTAL_CYCLES },
	{ "cycles-", FDINFO_CYCLES },
	{ "total-", FDINFO_TOTAL },
	{ "resident-", FDINFO_RESIDENT },
	{ "shared-", FDINFO_SHARED },
	{ "active-", FDINFO_ACTIVE },
	{ "purgeable-", FDINFO_PURGEABLE },
	{ "memory-", FDINFO_OLD_RESIDENT },
	{ "maxfreq-", FDINFO_MAXFREQ },
	{ "curfreq-", FDINFO_CURFREQ },
};

static enum fdinfo_kind classify(struct span key, struct span *name)
{
	struct span rest = key;

	if (span_eat(&rest, "drm-")) {
		for (size_t i = 0; i < COUNT_OF(key_prefixes); i++) {
			*name = rest;
			if (span_eat(name, key_prefixes[i].text) && name->size)
				return key_prefixes[i].kind;
		}
	} else if (span_eat_suffix(&rest, " mem")) {
		*name = rest;
		return FDINFO_OLD_RESIDENT;
	}
	*name = key;
	for (size_t i = 0; i < COUNT_OF(whole_keys); i++)
		if (span_is(key, whole_keys[i].text))
			return whole_keys[i].kind;
	return FDINFO_OTHER;
}

/*
 * Takes a decimal number off the start of @text. It must end at a blank or at the end. This runs
 * for every counter that changes, so it finds the end and the value in one pass.
 */
static bool take_number(struct span *text, int64_t *value)
{
	uint64_t sum = 0;
	size_t size = 0;

	for (; size < text->size && text->data[size] >= '0' && text->data[size] <= '9'; size++) {
		if (sum > INT64_MAX / 10)
			return false;
		sum = sum * 10 + (uint64_t)(text->data[size] - '0');
	}
	span_skip(text, size);
	*value = (int64_t)sum;
	return size && sum <= INT64_MAX &&
	       (!text->size || text->data[0] == ' ' || text->data[0] == '\t');
}

static bool parse_amount(struct fdinfo_field *field)
{
	enum quantity quantity = quantities[field->kind];
	struct span unit = field->text;

	if (!take_number(&unit, &field->value))
		return false;
	/* Nearly all the values that change are busy times. */
	if (quantity == QUANTITY_TIME && unit.size == 3 && !memcmp(unit.data, " ns", 3)) {
		field->unit = span_of(base_units[QUANTITY_TIME]);
		return true;
	}
	field->unit = unit = span_trim(unit);
	if (!unit.size) {
		if (quantity != QUANTITY_ANY)
			field->unit = span_of(base_units[quantity]);
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (!span_is_nocase(unit, units[i].name))
			continue;
		field->unit = span_of(base_units[units[i].quantity]);
		return (quantity == QUANTITY_ANY || quantity == units[i].quantity) &&
		       !__builtin_mul_overflow(field->value, units[i].factor, &field->value);
	}
	return quantity == QUANTITY_ANY;
}

void fdinfo_parse_value(enum fdinfo_kind kind, struct span text, struct fdinfo_field *field)
{
	*field = (struct fdinfo_field){ kind, .text = span_trim(text) };
	field->valid = parse_amount(field);
}

bool fdinfo_parse_line(struct span line, struct fdinfo_field *field)
{
	struct span key, name;

	if (!span_cut(&line, ':', &key))
		return false;
	key = span_trim(key);
	fdinfo_parse_value(classify(key, &name), line, field);
	field->key = key;
	field->name = name;
	return key.size;
}

bool fdinfo_next(struct span *rest, struct fdinfo_field *field)
{
	struct span line;

	while (span_next_line(rest, &line))
		if (fdinfo_parse_line(line, field))
			return true;
	return false;
}

static void keep_first_text(struct span *text, const struct fdinfo_field *field)
{
	if (!text->size)
		*text = field->text;
}

static void keep_first_number(bool *has, int64_t *value, const struct fdinfo_field *field)
{
	if (*has || !field->valid)
		return;
	*has = true;
	*value = field->value;
}

static void summarize_field(const struct fdinfo_field *field, struct fdinfo_summary *summary)
{
	if (field->kind == FDINFO_DRIVER)
		keep_first_text(&summary->driver, field);
	else if (field->kind == FDINFO_PDEV)
		keep_first_text(&summary->pdev, field);
	else if (field->kind == FDINFO_CLIENT_NAME)
		keep_first_text(&summary->name, field);
	else if (field->kind == FDINFO_CLIENT_ID)
		keep_first_number(&summary->has_id, &summary->id, field);
	else if (span_is(field->key, "pasid"))
		keep_first_number(&summary->has_pasid, &summary->pasid, field);
	else if (span_is(field->key, "ino"))
		keep_first_number(&summary->has_ino, &summary->ino, field);
	else if (field->kind >= FDINFO_TOTAL && field->kind <= FDINFO_OLD_RESIDENT)
		summary->has_memory = true;

	if (field->valid && (field->kind == FDINFO_BUSY_NS || field->kind == FDINFO_CYCLES)) {
		summary->has_engines = true;
		summary->work += (uint64_t)field->value;
	}
}

void fdinfo_summarize(struct span text, struct fdinfo_summary *summary)
{
	struct fdinfo_field field;
	bool has_own_keys = false;

	*summary = (struct fdinfo_summary){ 0 };
	while (fdinfo_next(&text, &field)) {
		struct span key = field.key;

		summary->has_drm_keys |= span_eat(&key, "drm-");
		has_own_keys |= field.kind != FDINFO_PROCFS;
		summarize_field(&field, summary);
	}
	summary->old_amdgpu = !summary->has_drm_keys && summary->pdev.size && summary->has_pasid;
	summary->foreign = has_own_keys && !summary->has_drm_keys && !summary->old_amdgpu;
}

static bool contains(struct span text, const char *word)
{
	return text.size && memmem(text.data, text.size, word, strlen(word));
}

bool fdinfo_mentions_drm(struct span text)
{
	return contains(text, "drm-") && !contains(text, "exp_name:");
}
