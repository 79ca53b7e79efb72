#include "capture/core/gpu_users.h"

#include "capture/options.h"

#include <pthread.h>

struct gpu_user {
	int pid;
	unsigned sources; /* a set of SOURCE_BIT() */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct gpu_user) users;

static struct gpu_user *find_user(int pid)
{
	for (size_t i = 0; i < users.count; i++)
		if (users.items[i].pid == pid)
			return &users.items[i];
	return NULL;
}

int gpu_users_add(enum source_id source, int pid)
{
	struct gpu_user *user;
	int r = 0;

	pthread_mutex_lock(&lock);
	user = find_user(pid);
	if (user)
		user->sources |= SOURCE_BIT(source);
	else
		r = ARRAY_ADD(users, (struct gpu_user){ pid, SOURCE_BIT(source) });
	pthread_mutex_unlock(&lock);
	return r;
}

void gpu_users_remove(enum source_id source, int pid)
{
	struct gpu_user *user;

	pthread_mutex_lock(&lock);
	user = find_user(pid);
	if (user)
		user->sources &= ~SOURCE_BIT(source);
	if (user && !user->sources)
		*user = users.items[--users.count];
	pthread_mutex_unlock(&lock);
}

int gpu_users_get(struct pid_list *pids)
{
	int r = 0;

	pids->count = 0;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < users.count && r >= 0; i++)
		r = ARRAY_ADD(*pids, users.items[i].pid);
	pthread_mutex_unlock(&lock);
	return r;
}
