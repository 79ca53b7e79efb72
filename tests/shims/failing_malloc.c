/*
 * Makes one allocation fail.
 *   FAIL_ALLOCATION=N     the Nth call of malloc(), calloc() or realloc() returns NULL
 *   COUNT_ALLOCATIONS=1   prints the number of such calls on stderr, at exit
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static atomic_long calls;
static long failing; /* 0 until the program's libraries have started */

__attribute__((constructor)) static void start(void)
{
	failing = strtol(getenv("FAIL_ALLOCATION") ?: "-1", NULL, 10);
}

__attribute__((destructor)) static void stop(void)
{
	if (getenv("COUNT_ALLOCATIONS"))
		fprintf(stderr, "%ld\n", calls);
}

static bool fails(void)
{
	if (!failing || ++calls != failing)
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	static __typeof__(malloc) *next;

	next = next ?: NEXT(malloc);
	return fails() ? NULL : next(size);
}

void *calloc(size_t nmemb, size_t size)
{
	static __typeof__(calloc) *next;

	next = next ?: NEXT(calloc);
	return fails() ? NULL : next(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	static __typeof__(realloc) *next;

	next = next ?: NEXT(realloc);
	return fails() ? NULL : next(ptr, size);
}
