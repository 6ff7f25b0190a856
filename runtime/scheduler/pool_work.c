/* The work of a pool as a whole: where to find some, and whom to tell. */
#include "runtime/base/random.h"
#include "runtime/runtime.h"
#include "runtime/task/context.h"

void pool_wake_one(weft_pool *pool) {
    int worker = idle_pick(&pool->idle);
    if (worker >= 0) worker_unpark(&pool->workers[worker]);
}

bool pool_has_work(weft_pool *pool) {
    for (unsigned priority = WEFT_PRIORITY_IDLE; priority <= WEFT_PRIORITY_REALTIME; priority++)
        if (shared_queue_length(pool_queue(pool, priority))) return true;
    for (unsigned i = 0; i < pool->worker_count; i++)
        if (ring_length(&pool->workers[i].ring)) return true;
    return false;
}

weft_task *pool_take(weft_pool *pool, unsigned highest, unsigned lowest) {
    weft_task *task = NULL;
    for (unsigned priority = highest; !task && priority >= lowest; priority--)
        task = shared_queue_pop(pool_queue(pool, priority), context.helping && !pool->fifo);
    return task;
}

unsigned pool_steal(weft_pool *pool, weft_task **tasks, unsigned limit) {
    unsigned first = random_below(&context.random, pool->worker_count), count = 0;
    for (unsigned i = 0; !count && i < pool->worker_count; i++) {
        struct worker *victim = &pool->workers[(first + i) % pool->worker_count];
        if (victim != context.worker) count = ring_steal(&victim->ring, tasks, limit);
    }
    return count;
}

void pool_rest(weft_pool *pool) {
    bool worked = context.worked;
    context.worked = false;
    if (unlikely(atomic_load(&pool->runtime->idle_handler_count))) {
        idle_handlers_rest(pool, worked);
    } else {
        atomic_fetch_sub(&pool->busy, 1);
    }
}

uint64_t pool_spawned(const weft_pool *pool) {
    uint64_t sum = atomic_load(&pool->spawned);
    for (unsigned i = 0; i < pool->worker_count; i++) sum += counter_read(&pool->workers[i].counters.spawned);
    return sum;
}

/* A worker counts a task, lowers busy, then looks whether a shutdown waits to be told. If it saw none, this
 * load of busy comes later, and so makes its count visible. */
uint64_t pool_finished(const weft_pool *pool) {
    (void)atomic_load(&pool->busy);
    uint64_t sum = atomic_load(&pool->finished);
    for (unsigned i = 0; i < pool->worker_count; i++)
        sum += counter_read(&pool->workers[i].counters.finished);
    return sum;
}
