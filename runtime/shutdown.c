/* Closing the gate, and waiting until no task is left. */
#include "runtime/base/duration.h"
#include "runtime/policy/main_loop.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/simulation.h"
#include "runtime/task/context.h"
#include "runtime/task/interrupt.h"

#include <limits.h>

enum { GATE_VISITORS = GATE_DRAINING - 1 };

bool gate_enter(weft_runtime *rt) {
    uint32_t gate = atomic_load(&rt->gate);
    do {
        if (gate & GATE_CLOSED) return false;
    } while (!atomic_compare_exchange_weak(&rt->gate, &gate, gate + 1));
    return true;
}

void gate_leave(weft_runtime *rt) {
    if (unlikely(atomic_fetch_sub(&rt->gate, 1) & GATE_DRAINING)) runtime_signal_progress(rt);
}

/* It touches only what outlasts the runtime. The waiter may be driving the main pool. */
void runtime_signal_progress(weft_runtime *rt) {
    atomic_store(&rt->progress, 1);
    futex_wake(&rt->progress, INT_MAX);
    lock_acquire(&rt->lock);
    if (rt->main_pool) worker_unpark(&rt->main_pool->workers[0]);
    lock_release(&rt->lock);
}

/* A task is counted as spawned before its parent is counted as finished. So if the finished ones, read first,
 * are as many as the spawned ones, read afterwards, there was a moment between with no task at all. */
static bool has_tasks(weft_runtime *rt, bool persistent_too) {
    uint64_t finished = 0, spawned = 0;
    lock_acquire(&rt->lock);
    list_for_each(link, &rt->pools) {
        const weft_pool *pool = container_of(link, weft_pool, link);
        if (persistent_too || !pool->persistent) finished += pool_finished(pool);
    }
    list_for_each(link, &rt->pools) {
        const weft_pool *pool = container_of(link, weft_pool, link);
        if (persistent_too || !pool->persistent) spawned += pool_spawned(pool);
    }
    lock_release(&rt->lock);
    return spawned != finished;
}

bool shutdown_closes_gate(weft_runtime *rt) {
    if (!(atomic_load(&rt->gate) & GATE_CLOSED) && has_tasks(rt, false)) return false;
    atomic_fetch_or(&rt->gate, GATE_CLOSED);
    return true;
}

static bool is_drained(weft_runtime *rt) {
    return shutdown_closes_gate(rt) && !(atomic_load(&rt->gate) & GATE_VISITORS) && !has_tasks(rt, true);
}

/* Another caller may have reset progress after a signal that was meant for this one, so each signals as it
 * leaves. */
static int drain(weft_runtime *rt, int64_t deadline_ns) {
    bool drained;
    for (;;) {
        atomic_store(&rt->progress, 0);
        drained = is_drained(rt);
        if (drained || weft_now() >= deadline_ns) break;
        if (rt->simulation) {
            simulation_run(NULL, &rt->progress, deadline_ns);
        } else if (!main_loop_stand_in(rt, &rt->progress, deadline_ns)) {
            futex_wait(&rt->progress, 0, deadline_ns);
        }
    }
    runtime_signal_progress(rt);
    return drained ? 0 : -ETIMEDOUT;
}

static int check_caller(const weft_runtime *rt) {
    if (runtime_is_forked(rt)) return -ECHILD;
    if (rt->simulation != context.simulation && rt->simulation) return -EPERM;
    bool is_worker = context.worker && context.worker->pool->runtime == rt;
    return is_worker || context.runtime == rt || weft_runtime_current() == rt ? -EDEADLK : 0;
}

static int shut_down(weft_runtime *rt, weft_shutdown_mode mode, bool cancel, int64_t deadline_ns) {
    int error = check_caller(rt);
    if (error) return error;
    atomic_fetch_or(&rt->gate, GATE_DRAINING | (mode == WEFT_SHUTDOWN_NORMAL ? 0 : GATE_CLOSED));
    jobs_stop_all(rt);
    if (cancel) {
        runtime_for_each_pool(pool, rt) registry_cancel_all(pool, mode == WEFT_SHUTDOWN_FORCE);
        interrupt_settle();
    }
    return drain(rt, deadline_ns);
}

int shutdown_for_good(weft_runtime *rt) {
    return shut_down(rt, WEFT_SHUTDOWN_FINAL, true, WEFT_FOREVER);
}

int weft_runtime_shutdown(weft_runtime *rt, weft_shutdown_mode mode, int64_t duration) {
    rt = runtime_or_current(rt);
    if (!rt || (unsigned)mode > WEFT_SHUTDOWN_FORCE) return -EINVAL;
    return shut_down(rt, mode, mode == WEFT_SHUTDOWN_FORCE, time_after(weft_now(), duration));
}
