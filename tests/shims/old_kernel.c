/* Makes getrandom() refuse GRND_INSECURE, as it does before Linux 5.6. */
#include <errno.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t getrandom(void *buffer, size_t length, unsigned flags)
{
	if (!(flags & GRND_INSECURE))
		return syscall(SYS_getrandom, buffer, length, flags);
	errno = EINVAL;
	return -1;
}
