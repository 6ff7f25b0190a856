/* The one place where the library makes threads. */
#pragma once

#include <pthread.h>
#include <weft.h>

struct thread_options {
    const char *name;              /* the thread is "weft-NAME", or "weft-NAME-NUMBER" */
    int number;                    /* or -1 */
    const weft_pool_options *pool; /* its affinity and OS priority; may be NULL */
};

/* Returns 0 once the thread runs with these options, or an error, and then main never runs. */
int thread_start(pthread_t *thread, const struct thread_options *options, void (*main)(void *arg), void *arg);
