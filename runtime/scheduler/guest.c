#include "runtime/scheduler/guest.h"

#include "runtime/runtime.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/task/stack.h"

/* Returns what guest_leave needs. */
static bool guest_enter(weft_pool *pool) {
    bool outer_worked = context.worked;
    context.worked = false;
    atomic_fetch_add(&pool->busy, 1);
    return outer_worked;
}

static void guest_leave(weft_pool *pool, bool outer_worked, uint64_t polls) {
    if (polls) atomic_fetch_add(&pool->polled, polls);
    pool_rest(pool);
    context.worked = outer_worked;
}

bool guest_may_run(const weft_pool *pool) {
    if (unlikely(pool->runtime->simulation)) return pool->runtime->simulation == context.simulation;
    return pool->admits_guests || own_worker(pool);
}

static void run_task(void *task) {
    task_run(task);
}

void guest_run_inline(weft_task *task) {
    weft_pool *pool = task->pool;
    struct worker *worker = own_worker(pool);
    if (worker) {
        counter_add(&worker->counters.polled, 1);
        stack_call(run_task, task);
        return;
    }
    weft_runtime *rt = pool->runtime;
    gate_hold(rt);
    pool_pin(pool);
    bool outer_worked = guest_enter(pool);
    stack_call(run_task, task);
    guest_leave(pool, outer_worked, 1);
    pool_unpin(pool);
    gate_leave(rt);
}

static weft_task *find_task(weft_pool *pool) {
    weft_task *task = pool_take(pool, WEFT_PRIORITY_REALTIME, WEFT_PRIORITY_NORMAL);
    if (!task && !pool_steal(pool, &task, 1)) task = pool_take(pool, WEFT_PRIORITY_LOW, WEFT_PRIORITY_IDLE);
    return task;
}

static void help(weft_pool *pool, weft_task *joined, const _Atomic uint32_t *stop) {
    bool outer_worked = guest_enter(pool);
    uint64_t polls = 0;
    bool within_reach =
        joined && joined->pool == pool && shared_queue_remove(pool_queue(pool, joined->priority), joined);
    for (weft_task *task = within_reach ? joined : find_task(pool); task; polls++) {
        task_run(task);
        task = atomic_load(stop) ? NULL : find_task(pool);
    }
    guest_leave(pool, outer_worked, polls);
}

/* A runtime that has ended, and whose memory may be another's by now, has set the flag before. */
void guest_help(weft_pool *pool, weft_task *joined, const _Atomic uint32_t *stop) {
    if (context.task->pool) {
        help(pool, joined, stop);
        return;
    }
    weft_runtime *rt = container_of(pool, weft_runtime, default_pool);
    if (!gate_enter(rt)) return;
    if (!atomic_load(stop)) help(pool, joined, stop);
    gate_leave(rt);
}
