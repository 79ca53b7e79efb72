#include "analyze/export/prometheus/target.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"

#include <errno.h>
#include <sys/stat.h>

int target_open(struct target *target, const struct arguments *arguments)
{
	const char *path = arguments->prometheus;
	int r;

	*target = (struct target){ arguments, .status = { UNKNOWN } };
	ledger_init(&target->ledger);
	r = file_read(path, &target->ledger);
	if (r && arguments->force) {
		ledger_free(&target->ledger);
		ledger_init(&target->ledger);
		return 0;
	}
	if (r == -EBADMSG)
		return fail(
			r,
			"%s is damaged or was edited; delete it, or add --force, to count afresh",
			path);
	return r < 0 ? fail(r, "cannot read %s: %s", path, strerror(-r)) : 0;
}

int target_write(struct target *target, struct update_input *input)
{
	const struct arguments *arguments = target->arguments;
	struct output output;
	int r = output_open(&output, arguments->prometheus, PROMETHEUS_SIGNATURE, arguments);

	if (r < 0)
		return r;
	/* node_exporter runs as a user of its own, whatever our umask is. */
	if (output.temporary)
		fchmod(fileno(output.file), 0644);
	if (input)
		r = update_ledger(&target->ledger, input, &target->status);
	if (r >= 0)
		file_write(output.file, &target->ledger, &target->status);
	return output_close(&output, r >= 0) < 0 && r >= 0 ? -EIO : r;
}

void target_close(struct target *target)
{
	ledger_free(&target->ledger);
}
