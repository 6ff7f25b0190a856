/* The watch: a thread that looks after what is stranded behind a slow task. */
#pragma once

#include "runtime/scheduler/pool.h"

struct watch {
    _Atomic uint32_t state;
    bool started;
    pthread_t thread;
};

/* Returns 0 or an error. */
int watch_start(weft_runtime *rt);
void watch_stop(weft_runtime *rt);

/* A worker of this pool has stored its tick_start_ns, and is about to be busy. */
void watch_rouse(weft_pool *pool);
