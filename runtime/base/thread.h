/* The one place where the library makes threads. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <weft.h>

/* How the thread that made a runtime was scheduled. The runtime's threads start from this, not from whichever
 * thread happens to make them, which may be a worker of a pinned or real-time pool. */
struct scheduling {
    cpu_set_t cpus;
    int policy, nice;
    struct sched_param parameters;
};

void scheduling_read(struct scheduling *scheduling);

struct thread_options {
    const char *name;              /* the thread is "weft-NAME", or "weft-NAME-NUMBER" */
    int number;                    /* or -1 */
    const struct scheduling *base; /* may be NULL */
    const weft_pool_options *pool; /* its affinity and OS priority; may be NULL */
};

/* Returns 0 once the thread runs with these options, or an error, and then main never runs. */
int thread_start(pthread_t *thread, const struct thread_options *options, void (*main)(void *arg), void *arg);
