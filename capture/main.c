#include "capture/core/control.h"
#include "capture/core/message.h"
#include "capture/core/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/*
 * Fills descriptors 0 to 2 if the caller closed them. Otherwise the recording could be opened as
 * descriptor 2, and our messages would be written into it.
 */
static void hold_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

static int run(const struct options *options)
{
	int root_fd;

	if (options_is_request(options))
		return control_send(options) < 0 ? STATUS_FAILED : 0;
	root_fd = open(*options->root ? options->root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return fail(options->failure_status, "--root %s: %s", options->root,
			    strerror(errno));
	return options->list ? recorder_list(options, root_fd) : recorder_run(options, root_fd);
}

int main(int argc, char **argv)
{
	/* Static, since a stuck thread may outlive main(). */
	static struct options options;
	int status;

	hold_standard_descriptors();
	status = options_parse(&options, argc, argv);
	if (status)
		status = status < 0 ? options.failure_status : 0;
	else
		status = run(&options);
	if (fflush(stdout) || ferror(stdout))
		return fail(STATUS_FAILED, "cannot write to stdout: %s", strerror(errno));
	return status;
}
