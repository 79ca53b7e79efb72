#include "format/mali/models.h"

#include "format/base/macros.h"

/* id, name, architecture, table of counters.txt, pixels in a task, threads in a warp */
static const struct mali_product products[] = {
	{ 0x0600, "Mali-T60x", MALI_MIDGARD, "T60x", 256, 0, .v4 = true },
	{ 0x0620, "Mali-T62x", MALI_MIDGARD, "T62x", 256, 0, .v4 = true },
	{ 0x0720, "Mali-T720", MALI_MIDGARD, "T72x", 256, 0, .v4 = true },
	{ 0x0750, "Mali-T760", MALI_MIDGARD, "T76x", 1024, 0 },
	{ 0x0820, "Mali-T820", MALI_MIDGARD, "T82x", 1024, 0 },
	{ 0x0830, "Mali-T830", MALI_MIDGARD, "T83x", 1024, 0 },
	{ 0x0860, "Mali-T860", MALI_MIDGARD, "T86x", 1024, 0 },
	{ 0x0880, "Mali-T880", MALI_MIDGARD, "T88x", 1024, 0 },
	{ 0x6000, "Mali-G71", MALI_BIFROST, "TMIx", 1024, 4 },
	{ 0x6001, "Mali-G72", MALI_BIFROST, "THEx", 1024, 4 },
	{ 0x7000, "Mali-G51", MALI_BIFROST, "TSIx", 1024, 4 },
	{ 0x7001, "Mali-G76", MALI_BIFROST, "TNOx", 1024, 8 },
	{ 0x7002, "Mali-G52", MALI_BIFROST, "TGOx", 1024, 8 },
	{ 0x7003, "Mali-G31", MALI_BIFROST, "TDVx", 1024, 4 },
	{ 0x9000, "Mali-G77", MALI_VALHALL, "TTRx", 1024, 16 },
	{ 0x9001, "Mali-G57", MALI_VALHALL, "TNAx", 1024, 16 },
	{ 0x9002, "Mali-G78", MALI_VALHALL, "TBOx", 1024, 16 },
	{ 0x9003, "Mali-G57", MALI_VALHALL, "TNAx", 1024, 16 },
	{ 0x9004, "Mali-G68", MALI_VALHALL, "TOTx", 1024, 16 },
	{ 0x9005, "Mali-G78AE", MALI_VALHALL, "TBOx", 1024, 16 },
};

static const char counter_tables[] = {
#include "format/mali/counters.txt.inc"
};

const char *const mali_block_names[MALI_BLOCKS] = { "jm", "tiler", "l2", "shader" };

const char *mali_architecture_name(enum mali_architecture architecture)
{
	if (architecture == MALI_MIDGARD)
		return "midgard";
	return architecture == MALI_BIFROST ? "bifrost" : "valhall";
}

const struct mali_product *mali_product(uint64_t product_id)
{
	/* From Bifrost on, the two middle hex digits are a revision: see panfrost_model_cmp(). */
	if (product_id & 0xf000)
		product_id &= ~UINT64_C(0x0ff0);
	for (size_t i = 0; i < COUNT_OF(products); i++)
		if (products[i].id == product_id)
			return &products[i];
	return NULL;
}

/* Applies one "BLOCK INDEX NAME..." line, whose first word is @block_name. */
static bool name_words(struct mali_names *names, struct span block_name, struct span rest)
{
	unsigned block = 0;
	struct span word;
	uint64_t index;

	while (block < MALI_BLOCKS && !span_is(block_name, mali_block_names[block]))
		block++;
	if (block == MALI_BLOCKS || !span_next_word(&rest, &word) ||
	    span_to_u64(word, 10, &index) < 0 || index < MALI_FIRST_NAMED_WORD)
		return false;
	while (span_next_word(&rest, &word)) {
		if (index >= MALI_WORDS)
			return false;
		names->of[block][index++] = span_is(word, "-") ? (struct span){ 0 } : word;
	}
	return true;
}

static bool load_table(struct mali_names *names, struct span text, struct span table)
{
	struct span rest = text, line, first, word;
	bool found = false;

	while (span_next_line(&rest, &line)) {
		struct span above = { text.data, line.data - text.data };

		if (!span_next_word(&line, &first) || first.data[0] == '#')
			continue;
		if (!span_is(first, "table")) {
			if (found && !name_words(names, first, line))
				return false;
			continue;
		}
		if (found)
			break;
		found = span_next_word(&line, &word) && span_equal(word, table);
		if (found && span_next_word(&line, &word) &&
		    !(span_is(word, "like") && load_table(names, above, span_trim(line))))
			return false;
	}
	return found;
}

bool mali_names_load(struct mali_names *names, const struct mali_product *product)
{
	*names = (struct mali_names){ 0 };
	return load_table(names, span_of(counter_tables), span_of(product->table));
}
