/* A pool: workers, and the queues that they share. */
#pragma once

#include "runtime/scheduler/crowding.h"
#include "runtime/scheduler/idle.h"
#include "runtime/scheduler/shared_queue.h"
#include "runtime/scheduler/worker.h"

/* Each makes workers leave their fast path, which tests all of them at once. */
enum {
    ALERT_PRIORITIES = 1 << 0,      /* a task of another priority than normal has been spawned */
    ALERT_CANCEL = 1 << 1,          /* every task is cancelled */
    ALERT_FORCE = 1 << 2,           /* and forced */
    ALERT_TOKENS_RESERVED = 1 << 3, /* a free token is being kept for a task that needs others too */
    ALERT_TRACE = 1 << 4,
};

/* Indexes are 16 bits. */
enum { MOST_WORKERS = 32767 };

struct weft_pool { // NOLINT(clang-analyzer-optin.performance.Padding)
    /* Fixed, or seldom written. */
    _Alignas(CACHE_LINE) weft_runtime *runtime;
    struct worker *workers;
    struct poller *poller;
    unsigned worker_count;
    atomic_uint alerts;
    uint8_t normal_route, task_traits; /* for its new tasks */
    weft_inline_policy inline_policy;
    bool fifo, persistent, background;
    bool admits_guests;
    bool spawns_plainly; /* a normal task's child goes to the LIFO slot: not fifo, and not always inline */
    bool threadless;     /* the main pool, and those of a simulation */
    _Atomic uint32_t stop;
    unsigned thread_count;
    char *name;
    struct list link; /* in its runtime, under that one's lock */

    struct idle idle;
    struct crowding crowding;
    struct shared_queue queues[WEFT_PRIORITY_REALTIME];

    /* What threads other than its workers do to it. */
    _Alignas(CACHE_LINE) _Atomic uint64_t spawned, finished, polled;
    atomic_uint pins;  /* threads that are about to let go of it */
    atomic_uint users; /* objects that will spawn into it */
    atomic_uint busy;  /* workers that are not parked, and guests */
    bool worked;       /* since its idle handlers last fired; under their lock */
};

/* Sets up a zeroed pool and starts its threads. Returns 0 or an error, and then nothing is left to undo. */
int pool_start(weft_pool *pool, weft_runtime *rt, const weft_pool_options *options, bool threadless);

/* The pool has no tasks. pool_join ends its threads; pool_stop does that and frees its parts. */
void pool_join(weft_pool *pool);
void pool_stop(weft_pool *pool);

/* Makes a pool and adds it to the runtime. Returns NULL with errno set. */
weft_pool *pool_new(weft_runtime *rt, const weft_pool_options *options, bool is_main);

static inline struct shared_queue *pool_queue(weft_pool *pool, unsigned priority) {
    return &pool->queues[priority - WEFT_PRIORITY_IDLE];
}

static inline void pool_use_priorities(weft_pool *pool) {
    if (!(atomic_load(&pool->alerts) & ALERT_PRIORITIES)) atomic_fetch_or(&pool->alerts, ALERT_PRIORITIES);
}

/* Whoever hands a pool its last task could otherwise see it freed before having woken a worker. A pin is
 * brief; pool_stop waits for it. */
static inline void pool_pin(weft_pool *pool) {
    atomic_fetch_add(&pool->pins, 1);
}

static inline void pool_unpin(weft_pool *pool) {
    atomic_fetch_sub(&pool->pins, 1);
}

void pool_wake_one(weft_pool *pool);

/* Call after making work visible. */
static inline void pool_notify(weft_pool *pool) {
    if (unlikely(idle_wants_wake(&pool->idle))) pool_wake_one(pool);
}

/* Whether any ring or shared queue has a task. */
bool pool_has_work(weft_pool *pool);

/* Takes a task from the shared queues of priorities highest down to lowest, or returns NULL. */
weft_task *pool_take(weft_pool *pool, unsigned highest, unsigned lowest);

/* Steals up to limit tasks from one worker other than this thread. Returns how many. */
unsigned pool_steal(weft_pool *pool, weft_task **tasks, unsigned limit);

/* A worker or guest has run out of work: the opposite of raising busy. */
void pool_rest(weft_pool *pool);

/* Implemented by the idle handlers: lowers busy, and fires them if that makes an idle moment. */
void idle_handlers_rest(weft_pool *pool, bool worked);

/* Sums over the pool's workers and visitors. To learn that no task is left, read finished first. */
uint64_t pool_spawned(const weft_pool *pool);
uint64_t pool_finished(const weft_pool *pool);
