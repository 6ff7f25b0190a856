/* The watch: a thread that looks after what is stranded behind a slow task. */
#pragma once

#include "runtime/scheduler/pool.h"

struct watch {
    _Alignas(CACHE_LINE) atomic_uint awake; /* watched workers that are not parked */
    _Atomic int64_t due_ns;                 /* what the timer was last set to */
    struct lock lock;                       /* for setting it, and for is_running */
    bool is_running;
    int timer_fd;
    pthread_t thread;
};

/* Returns 0 or an error. No task has been spawned yet. */
int watch_start(weft_runtime *rt);
void watch_stop(weft_runtime *rt);

/* A worker of this pool leaves its park. Returns the time. */
int64_t watch_worker_wakes(weft_pool *pool);
void watch_worker_parks(weft_pool *pool);
