/* What a task may ask about priorities. Workers keep to them in worker.c. */
#include "runtime/scheduler/schedule.h"

bool weft_should_yield(void) {
    const weft_task *task = context.task;
    if (!task || !task->pool) return false;
    weft_pool *pool = task->pool;
    struct worker *worker = own_worker(pool);
    if (worker) worker_serve(worker);
    for (unsigned priority = WEFT_PRIORITY_REALTIME; priority > task->priority; priority--)
        if (shared_queue_length(pool_queue(pool, priority))) return true;
    if (task->priority >= WEFT_PRIORITY_NORMAL) return false;
    for (unsigned i = 0; i < pool->worker_count; i++)
        if (ring_length(&pool->workers[i].ring)) return true;
    return worker && slot_is_full(&worker->lifo);
}
