#include "format/base/compare.h"

#include "format/base/bytes.h"
#include "format/base/macros.h"

/* The compiler turns an operation on this into one instruction, where the processor has one. */
typedef uint64_t word_pair __attribute__((vector_size(16)));

static word_pair difference_at(struct span a, struct span b, size_t at)
{
	word_pair of_a, of_b;

	memcpy(&of_a, a.data + at, sizeof(of_a));
	memcpy(&of_b, b.data + at, sizeof(of_b));
	return of_a ^ of_b;
}

size_t span_common_prefix(struct span a, struct span b)
{
	size_t same = 0, limit = MIN(a.size, b.size);

	for (; same + 64 <= limit; same += 64) {
		word_pair any = difference_at(a, b, same) | difference_at(a, b, same + 16) |
				difference_at(a, b, same + 32) | difference_at(a, b, same + 48);

		if (any[0] | any[1])
			break;
	}
	for (; same + 8 <= limit; same += 8) {
		uint64_t difference = load_le64(a.data + same) ^ load_le64(b.data + same);

		if (difference)
			return same + (size_t)__builtin_ctzll(difference) / 8;
	}
	while (same < limit && a.data[same] == b.data[same])
		same++;
	return same;
}
