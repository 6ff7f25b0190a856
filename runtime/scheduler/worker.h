/* A worker: one thread's queues, timers and I/O. */
#pragma once

#include "runtime/base/counter.h"
#include "runtime/scheduler/ring.h"
#include "runtime/scheduler/slot.h"
#include "runtime/task/registry.h"
#include "runtime/task/spares.h"

#include <pthread.h>

struct worker_counters {
    struct counter spawned, finished, polled, stolen, parked, lifo_hits, global_batches;
};

/* Grouped by who writes, so that the worker's own lines stay in its cache. */
struct worker { // NOLINT(clang-analyzer-optin.performance.Padding)
    /* Fixed. */
    _Alignas(CACHE_LINE) weft_pool *pool;
    unsigned index;
    struct timers *timers;
    struct uring *uring; /* NULL with the epoll driver */
    pthread_t thread;

    /* The worker's. The watch and dumps read the atomic ones, and may empty the LIFO slot. */
    _Alignas(CACHE_LINE) struct slot lifo;
    int lifo_streak;
    int polls_left; /* in this tick */
    bool searching;
    bool serving;                       /* is completing I/O and timers, whose tasks queue up in order */
    bool spins;                         /* work has lately come soon after it ran out */
    bool shared_goes_first;             /* in the next turn of the oldest work */
    _Atomic(const weft_task *) running; /* to compare only: it may be gone */
    _Atomic(const weft_function_ *) running_function; /* NULL between polls */
    _Atomic int64_t tick_start_ns;                    /* 0 while it is parked */
    struct worker_counters counters;
    uint64_t polled_at_tick, finished_at_rest;
    int64_t mean_poll_ns, last_turn_ns, last_look_ns;
    int64_t next_take_ns, stole_ns, steal_gap_ns; /* take.c */
    struct spares spares;

    /* Everyone's. */
    _Alignas(CACHE_LINE) struct ring ring;
    _Alignas(CACHE_LINE) struct registry registry;
    _Alignas(CACHE_LINE) _Atomic uint32_t parker;

    /* The watch's. */
    _Alignas(CACHE_LINE) uint64_t polled_at_look;
    int64_t poll_seen_ns; /* when it first saw the current poll; WEFT_FOREVER once that is reported */
};

/* Any thread. How many tasks are in its ring and its slot. */
static inline unsigned worker_queued(const struct worker *worker) {
    return ring_length(&worker->ring) + (slot_is_full(&worker->lifo) ? 1 : 0);
}

/* These are for the worker's own thread. A stop flag stops the worker once it is not 0; whoever sets it from
 * another thread then calls worker_unpark. */

/* Runs one task, and returns false if it found none. */
bool worker_run_one(struct worker *worker);

/* Runs tasks, and parks when there are none, until the flag is set or weft_now reaches the deadline. */
void worker_run_until(struct worker *worker, const _Atomic uint32_t *stop, int64_t deadline_ns);

/* For weft_wait: runs the joined task (which may be NULL) first, if it is still within reach. */
void worker_run_joined(struct worker *worker, weft_task *joined, const _Atomic uint32_t *stop);

/* Completes I/O and fires timers. */
void worker_serve(struct worker *worker);

/* The same after a park, which has asked the poller already if that was needed. */
void worker_serve_news(struct worker *worker, const struct poller_news *news);

/* Waits for something to do: spins briefly if that has paid, then parks. It may return for no reason. */
void worker_idle(struct worker *worker, const _Atomic uint32_t *stop, int64_t deadline_ns);

/* Must come before a searching worker turns to anything else. */
void worker_stop_searching(struct worker *worker);

/* For a worker whose thread leaves the runtime: parks it without sleeping, so that an unpark makes its
 * poller's descriptor readable. worker_attach undoes it. */
void worker_detach(struct worker *worker);
void worker_attach(struct worker *worker);

/* Any thread. Ends the worker's current or next park. */
void worker_unpark(struct worker *worker);
