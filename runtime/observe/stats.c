/* The public view of the counters. */
#include "runtime/base/sized.h"
#include "runtime/runtime.h"

weft_worker_stats stats_of_worker(const struct worker *worker) {
    return (weft_worker_stats){
        .polled = counter_read(&worker->counters.polled),
        .stolen = counter_read(&worker->counters.stolen),
        .parked = counter_read(&worker->counters.parked),
        .lifo_hits = counter_read(&worker->counters.lifo_hits),
        .global_batches = counter_read(&worker->counters.global_batches),
        .queued = worker_queued(worker),
    };
}

void stats_add_pool(weft_stats *sum, weft_pool *pool) {
    sum->finished += pool_finished(pool);
    sum->spawned += pool_spawned(pool);
    sum->polled += atomic_load(&pool->polled);
    sum->workers += pool->worker_count;
    for (size_t i = 0; i < WEFT_PRIORITY_REALTIME; i++) sum->queued += shared_queue_length(&pool->queues[i]);
    for (unsigned i = 0; i < pool->worker_count; i++) {
        weft_worker_stats worker = stats_of_worker(&pool->workers[i]);
        sum->polled += worker.polled;
        sum->stolen += worker.stolen;
        sum->parked += worker.parked;
    }
}

int weft_runtime_stats_(weft_runtime *rt, weft_stats *stats, size_t size) {
    rt = runtime_or_current(rt);
    if (!rt || !stats) return -EINVAL;
    if (runtime_is_forked(rt)) return -ECHILD;
    lock_acquire(&rt->lock);
    weft_stats sum = rt->of_freed_pools;
    lock_release(&rt->lock);
    runtime_for_each_pool(pool, rt) stats_add_pool(&sum, pool);
    sized_write(stats, size, &sum, sizeof sum);
    return 0;
}

int weft_runtime_worker_stats_(weft_runtime *rt, size_t worker, weft_worker_stats *stats, size_t size) {
    rt = runtime_or_current(rt);
    if (!rt || !stats) return -EINVAL;
    if (runtime_is_forked(rt)) return -ECHILD;
    int result = -EINVAL;
    runtime_for_each_pool(pool, rt) {
        if (worker < pool->worker_count) {
            weft_worker_stats read = stats_of_worker(&pool->workers[worker]);
            sized_write(stats, size, &read, sizeof read);
            result = 0;
        }
        worker -= pool->worker_count; /* wraps once it is found, beyond every later pool */
    }
    return result;
}
