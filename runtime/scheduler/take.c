/* A worker takes tasks that are not its own: from the shared queue, and from its peers. */
#include "runtime/scheduler/take.h"

#include "runtime/observe/trace.h"

enum {
    SMALLEST_BATCH = 4,
    /* A worker that is faster than a thread that spawns would come back for every other task, and each time
       take the queue's cache line from that thread. So after a short batch it lets this much time pass. */
    BATCH_GAP_NS = 4000,
    /* Stolen tasks that are done or wait again within this time, as those around one channel do, have cost
       the victim more in cache lines than they saved it. Each time that happens the thief's gap doubles, up
       to about what it takes to wake a thread. */
    SHORT_STINT_NS = 10000,
    FIRST_STEAL_GAP_NS = 1000,
    LONGEST_STEAL_GAP_NS = 32000,
};

/* Runs the first, and keeps the rest in the ring, where others can steal them. */
static weft_task *keep_batch(struct worker *worker, weft_task **tasks, size_t count) {
    if (count == 0) return NULL;
    if (count > 1) {
        ring_push_all(&worker->ring, tasks + 1, (unsigned)count - 1);
        pool_notify(worker->pool);
    }
    return tasks[0];
}

weft_task *take_shared_batch(struct worker *worker, size_t limit) {
    weft_pool *pool = worker->pool;
    struct shared_queue *queue = pool_queue(pool, WEFT_PRIORITY_NORMAL);
    weft_task *tasks[LARGEST_BATCH];
    size_t share = pool->fifo ? 1 : max(shared_queue_length(queue) / pool->worker_count, SMALLEST_BATCH);
    limit = min(limit, ring_room(&worker->ring) + 1);
    size_t count = shared_queue_take(queue, tasks, min(share, limit));
    if (count) counter_add(&worker->counters.global_batches, 1);
    if (count > 1 && count < LARGEST_BATCH)
        worker->next_take_ns = atomic_load(&worker->tick_start_ns) + BATCH_GAP_NS;
    return keep_batch(worker, tasks, count);
}

static bool begin_search(struct worker *worker) {
    weft_pool *pool = worker->pool;
    if (!worker->searching) worker->searching = idle_begin_search(&pool->idle, pool->worker_count);
    return worker->searching;
}

weft_task *take_from_peers(struct worker *worker) {
    weft_pool *pool = worker->pool;
    if (!begin_search(worker)) return NULL;
    weft_task *tasks[RING_SLOTS / 2];
    unsigned count = pool_steal(pool, tasks, min(ring_room(&worker->ring) + 1, RING_SLOTS / 2));
    if (count == 0) return NULL;
    counter_add(&worker->counters.stolen, count);
    trace_instant(pool, TRACE_STEAL, "steal", count);
    worker->stole_ns = system_now();
    return keep_batch(worker, tasks, count);
}

static void judge_last_steal(struct worker *worker, int64_t now_ns) {
    if (now_ns - worker->stole_ns < SHORT_STINT_NS) {
        worker->steal_gap_ns = min(max(2 * worker->steal_gap_ns, FIRST_STEAL_GAP_NS), LONGEST_STEAL_GAP_NS);
        worker->next_take_ns = now_ns + worker->steal_gap_ns;
    } else {
        worker->steal_gap_ns /= 2;
    }
    worker->stole_ns = 0;
}

bool take_is_in_gap(struct worker *worker) {
    int64_t now_ns = atomic_load(&worker->tick_start_ns);
    if (worker->stole_ns) judge_last_steal(worker, now_ns);
    return now_ns < worker->next_take_ns;
}

static bool has_urgent_task(weft_pool *pool) {
    return shared_queue_length(pool_queue(pool, WEFT_PRIORITY_REALTIME)) ||
           shared_queue_length(pool_queue(pool, WEFT_PRIORITY_HIGH));
}

/* It counts as searching meanwhile, or the victim would call one thief after another. */
bool take_wait_out_gap(struct worker *worker, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    weft_pool *pool = worker->pool;
    bool is_in_gap = atomic_load(&worker->tick_start_ns) < worker->next_take_ns;
    worker->stole_ns = 0;
    if (!is_in_gap || !pool_has_work(pool) || !begin_search(worker)) return false;
    int64_t until_ns = min(min(worker->next_take_ns, deadline_ns), timers_next(worker->timers));
    while (system_now() < until_ns && !atomic_load(stop) && !has_urgent_task(pool)) cpu_relax();
    return true;
}
