#include "format/gpu/kernel.h"

#include <ctype.h>

int kernel_version(struct span release)
{
	uint64_t major, minor;
	struct span head;
	size_t digits = 0;

	if (!span_cut(&release, '.', &head) || span_to_u64(head, 10, &major) < 0)
		return 0;
	while (digits < release.size && isdigit((unsigned char)release.data[digits]))
		digits++;
	release.size = digits;
	if (span_to_u64(release, 10, &minor) < 0 || major > 999 || minor > 999)
		return 0;
	return (int)LINUX(major, minor);
}
