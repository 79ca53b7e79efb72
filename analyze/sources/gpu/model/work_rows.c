#include "analyze/sources/gpu/model/work_rows.h"

#include "format/base/decimal.h"

#include <assert.h>
#include <stdlib.h>

/* The view stored_gpu_samples has this number too. */
#define PACK_PLACES 20
/* Work that was found very late can open any number of packs at once. */
#define OPEN_PACKS_MOST 4096

/* In the order of the key of stored_gpu_packs. */
struct pack_key {
	int64_t pack_ns, dt_ns, engine_id, client;
};

/* One client's work on one engine in the intervals of a pack, until it is stored either way. */
struct pack {
	struct pack_key key;
	uint32_t packed, single; /* a bit for each place that has work, in one of the two */
	int64_t packed_extra_ns;
	struct {
		int64_t busy_ns, cycles, extra_ns;
	} places[PACK_PLACES];
};

struct work_rows {
	struct import *import;
	struct rows *singles;
	ARRAY(struct pack) open;
};

struct work_rows *work_rows_new(struct import *import)
{
	struct work_rows *rows = allocate(sizeof(*rows));

	rows->import = import;
	rows->singles = rows_new(import->db, "stored_gpu_work");
	return rows;
}

static int place_of(int64_t t_ns, int64_t dt_ns)
{
	assert(t_ns >= 0 && dt_ns > 0);
	return (int)(t_ns % NS_PER_MINUTE / dt_ns % PACK_PLACES);
}

static int compare_packs(const void *left, const void *right)
{
	const struct pack_key *a = left, *b = right;
	const int64_t columns[][2] = { { a->pack_ns, b->pack_ns },
				       { a->dt_ns, b->dt_ns },
				       { a->engine_id, b->engine_id },
				       { a->client, b->client } };

	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (columns[i][0] != columns[i][1])
			return columns[i][0] < columns[i][1] ? -1 : 1;
	return 0;
}

/*
 * A pack's intervals can come in parts, as when a mark splits one of them. At most one part can
 * have more than half of the places, so no key is stored twice.
 */
static bool is_worth_packing(const struct pack *pack)
{
	return __builtin_popcount(pack->packed) > PACK_PLACES / 2;
}

static void store_pack(struct work_rows *rows, const struct pack *pack)
{
	uint64_t numbers[PACK_PLACES], largest = 0;
	char list[PACK_PLACES * DECIMAL_MAX_DIGITS];
	size_t width;

	for (int place = 0; place < PACK_PLACES; place++) {
		numbers[place] = pack->packed >> place & 1 ? pack->places[place].busy_ns : 0;
		largest = MAX(largest, numbers[place]);
	}
	width = decimal_length(largest);
	memset(list, ' ', PACK_PLACES * width);
	for (int place = 0; place < PACK_PLACES; place++)
		decimal_print_before(list + (place + 1) * width, numbers[place]);
	db_run_later(rows->import->db,
		     "INSERT INTO stored_gpu_packs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		     INT(rows->import->recording), INT(pack->key.pack_ns), INT(pack->key.dt_ns),
		     INT(pack->key.engine_id), INT(pack->key.client), INT(pack->packed),
		     INT(pack->packed_extra_ns), INT((int64_t)width),
		     BLOB(((struct span){ list, PACK_PLACES * width })));
}

/* Stores the work of packs that have the same intervals, in the order of stored_gpu_work's key. */
static void store_singly(struct work_rows *rows, const struct pack *first, const struct pack *end)
{
	for (int place = 0; place < PACK_PLACES; place++)
		for (const struct pack *pack = first; pack < end; pack++)
			if (pack->single >> place & 1)
				rows_add(rows->singles,
					 (int64_t[]){ rows->import->recording,
						      pack->key.pack_ns + place * pack->key.dt_ns,
						      pack->key.engine_id, pack->key.client,
						      pack->places[place].busy_ns,
						      pack->places[place].cycles,
						      pack->places[place].extra_ns });
}

/* SQLite is fastest, and fills its pages best, if rows come in the order of their keys. */
static void store_open_packs(struct work_rows *rows)
{
	struct pack *packs = rows->open.items;
	size_t left = 0;

	if (!rows->open.count)
		return;
	qsort(packs, rows->open.count, sizeof(*packs), compare_packs);
	for (size_t i = 0; i < rows->open.count; i++) {
		if (is_worth_packing(&packs[i]))
			store_pack(rows, &packs[i]);
		else
			packs[i].single |= packs[i].packed;
		if (packs[i].single)
			packs[left++] = packs[i];
	}
	for (size_t first = 0, end = 0; first < left; first = end) {
		while (end < left && packs[end].key.pack_ns == packs[first].key.pack_ns)
			end++;
		store_singly(rows, &packs[first], &packs[end]);
	}
	rows->open.count = 0;
}

static struct pack *find_pack(struct work_rows *rows, size_t *open_pack, struct pack_key key)
{
	if (*open_pack >= rows->open.count ||
	    memcmp(&rows->open.items[*open_pack].key, &key, sizeof(key))) {
		if (rows->open.count == OPEN_PACKS_MOST)
			store_open_packs(rows);
		*open_pack = rows->open.count;
		*APPEND(rows->open) = (struct pack){ key };
	}
	return &rows->open.items[*open_pack];
}

void work_rows_add(struct work_rows *rows, size_t *open_pack, const struct interval_work *work)
{
	int place = place_of(work->t_ns, work->dt_ns);
	struct pack *pack =
		find_pack(rows, open_pack,
			  (struct pack_key){ work->t_ns - place * work->dt_ns, work->dt_ns,
					     work->engine_id, work->client });

	if (work->may_pack && (!pack->packed || pack->packed_extra_ns == work->extra_ns)) {
		pack->packed |= UINT32_C(1) << place;
		pack->packed_extra_ns = work->extra_ns;
	} else {
		pack->single |= UINT32_C(1) << place;
	}
	pack->places[place].busy_ns = work->busy_ns;
	pack->places[place].cycles = work->cycles;
	pack->places[place].extra_ns = work->extra_ns;
}

void work_rows_start_interval(struct work_rows *rows, int64_t t_ns, int64_t dt_ns)
{
	if (!place_of(t_ns, dt_ns))
		store_open_packs(rows);
}

void work_rows_flush(struct work_rows *rows)
{
	store_open_packs(rows);
	rows_flush(rows->singles);
}

void work_rows_free(struct work_rows *rows)
{
	if (!rows)
		return;
	rows_free(rows->singles);
	free(rows->open.items);
	free(rows);
}
