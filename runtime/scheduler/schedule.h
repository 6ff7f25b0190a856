/* Making a task runnable. The caller owns the task, and gives it up. */
#pragma once

#include "runtime/scheduler/pool.h"
#include "runtime/task/context.h"

/* This thread's worker if that is of this pool, else NULL. */
static inline struct worker *own_worker(const weft_pool *pool) {
    struct worker *worker = context.worker;
    return likely(worker && worker->pool == pool) ? worker : NULL;
}

struct worker *worker_for_guest(weft_pool *pool);

/* The worker that keeps the timer, the I/O or the listing of one of this pool's tasks. */
static inline struct worker *worker_for(weft_pool *pool) {
    struct worker *worker = own_worker(pool);
    return likely(worker) ? worker : worker_for_guest(pool);
}

static inline void count_spawned(weft_pool *pool, uint64_t count) {
    struct worker *worker = own_worker(pool);
    if (likely(worker)) counter_add(&worker->counters.spawned, count);
    if (unlikely(!worker)) atomic_fetch_add(&pool->spawned, count);
}

/* The worker is own_worker(pool). */
static inline void count_finished(struct worker *worker, weft_pool *pool) {
    if (likely(worker)) counter_add(&worker->counters.finished, 1);
    if (unlikely(!worker)) atomic_fetch_add(&pool->finished, 1);
}

/* Through the pool's shared queue, or to the thread that waits for the task. */
void schedule_shared(weft_task *task);

/* Tasks of one pool and priority, with one push and one wake. */
void schedule_all(weft_task *const *tasks, size_t count);

/* The ring is full: moves its older half, and this task, to the shared queue. */
void schedule_overflow(struct worker *worker, weft_task *task);

static inline void schedule_in_ring(struct worker *worker, weft_task *task) {
    if (unlikely(!ring_push(&worker->ring, task))) schedule_overflow(worker, task);
}

/* Filling an empty slot wakes nobody, since this worker is usually about to be free; the watch is there for
 * when it is not. */
static ALWAYS_INLINE void schedule_in_slot(struct worker *worker, weft_task *task) {
    weft_task *displaced = slot_swap(&worker->lifo, task);
    if (!displaced) return;
    schedule_in_ring(worker, displaced);
    pool_notify(worker->pool);
}

/* For a task that is new or woken: it runs next, while its data is in this core's cache. */
static ALWAYS_INLINE void schedule_next(weft_task *task) {
    struct worker *worker = own_worker(task->pool);
    if (unlikely(task->route != ROUTE_LOCAL || !worker)) {
        schedule_shared(task);
    } else if (unlikely(worker->serving)) {
        schedule_in_ring(worker, task);
    } else {
        schedule_in_slot(worker, task);
    }
}

/* For a task that yields: behind the others of its priority. */
static ALWAYS_INLINE void schedule_last(weft_task *task) {
    weft_pool *pool = task->pool;
    struct worker *worker = own_worker(pool);
    bool is_local = task->route == ROUTE_LOCAL && worker;
    if (likely(is_local && (ring_length(&worker->ring) || slot_is_full(&worker->lifo)))) {
        schedule_in_ring(worker, task);
        pool_notify(pool);
    } else if (is_local && !shared_queue_length(pool_queue(pool, WEFT_PRIORITY_NORMAL))) {
        schedule_in_slot(worker, task);
    } else {
        schedule_shared(task);
    }
}

/* Any thread. Moves what the worker has in its LIFO slot, and if asked in its ring, to the shared queue. */
void schedule_rescue(struct worker *worker, bool ring_too);
