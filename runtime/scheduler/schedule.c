#include "runtime/scheduler/schedule.h"

#include "runtime/base/random.h"
#include "runtime/runtime.h"
#include "runtime/task/block.h"

struct worker *worker_for_guest(weft_pool *pool) {
    return &pool->workers[random_below(&context.random, pool->worker_count)];
}

static void push_shared(weft_task *const *tasks, size_t count) {
    weft_pool *pool = tasks[0]->pool;
    bool visiting = !own_worker(pool);
    if (visiting && runtime_is_forked(pool->runtime)) return;
    bool pins = visiting && pool != context.entered;
    if (pins) pool_pin(pool);
    shared_queue_push(pool_queue(pool, tasks[0]->priority), tasks, count);
    pool_notify(pool);
    if (pins) pool_unpin(pool);
}

void schedule_shared(weft_task *task) {
    if (task->route == ROUTE_SLEEPER) {
        block_wake(task);
    } else {
        push_shared(&task, 1);
    }
}

void schedule_all(weft_task *const *tasks, size_t count) {
    if (count == 0) return;
    struct worker *worker = tasks[0]->route == ROUTE_LOCAL ? own_worker(tasks[0]->pool) : NULL;
    if (worker && count <= ring_room(&worker->ring)) {
        ring_push_all(&worker->ring, tasks, (unsigned)count);
        pool_notify(worker->pool);
    } else {
        push_shared(tasks, count);
    }
}

void schedule_overflow(struct worker *worker, weft_task *task) {
    weft_task *tasks[RING_SLOTS / 2 + 1];
    unsigned count = ring_steal(&worker->ring, tasks, RING_SLOTS / 2);
    if (!ring_push(&worker->ring, task)) tasks[count++] = task;
    if (count) push_shared(tasks, count);
}

void schedule_rescue(struct worker *worker, bool ring_too) {
    weft_task *tasks[RING_SLOTS / 2];
    for (unsigned left = ring_too ? ring_length(&worker->ring) : 0; left > 0;) {
        unsigned count = ring_steal(&worker->ring, tasks, min(left, RING_SLOTS / 2));
        if (count == 0) break;
        push_shared(tasks, count);
        left -= count;
    }
    tasks[0] = slot_rescue(&worker->lifo);
    if (tasks[0]) push_shared(tasks, 1);
}
