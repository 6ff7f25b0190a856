/* Threads for functions that block. */
#pragma once

#include "runtime/base/lock.h"
#include "runtime/task/wait.h"

#include <pthread.h>

/* Each lane has threads of its own, so that slow name lookups cannot starve files. */
enum blocking_lane { BLOCKING_GENERAL, BLOCKING_NAMES, BLOCKING_FILES, BLOCKING_LANES };

enum { NAME_THREADS = 16, FILE_THREADS = 32 };

struct blocking_pool {
    weft_runtime *runtime;
    struct lock lock;
    struct list queue; /* wait records whose function has not started */
    struct list idle;  /* threads, the one that went idle last first */
    unsigned threads, most_threads;
    bool stopping;
    _Atomic uint32_t ended; /* bumped when a thread ends */
    bool has_unjoined;      /* each thread that ends joins the one before it */
    pthread_t unjoined;
};

void blocking_init(weft_runtime *rt);

/* The runtime has no tasks. Returns once every thread has been joined. */
void blocking_stop(weft_runtime *rt);

/* weft_blocking, in a lane. */
WEFT_OP weft_op blocking_op(enum blocking_lane lane, int64_t (*function)(void *arg), void *arg);
