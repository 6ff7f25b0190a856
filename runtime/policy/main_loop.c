/* The main pool: a worker that a thread of the application becomes for the length of a call. */
#include "runtime/policy/main_loop.h"

#include "runtime/base/duration.h"
#include "runtime/base/error.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/scheduler/simulation.h"

#include <limits.h>

/* runtime.main_is_driven */
enum { UNDRIVEN, DRIVEN, ENDED };

static weft_pool *existing_main_pool(weft_runtime *rt) {
    lock_acquire(&rt->lock);
    weft_pool *pool = rt->main_pool;
    lock_release(&rt->lock);
    return pool;
}

static bool claim(weft_runtime *rt, uint32_t state) {
    uint32_t expected = UNDRIVEN;
    return atomic_compare_exchange_strong(&rt->main_is_driven, &expected, state);
}

/* The thread's part as this worker. A nested call finds that it has it already. */
struct drive {
    struct worker *worker;
    bool is_outermost;
};

static int begin_drive(weft_runtime *rt, weft_pool *pool, struct drive *drive) {
    *drive = (struct drive){&pool->workers[0], !own_worker(pool)};
    if (!drive->is_outermost) return 0;
    if (context.worker || (context.task && context.task->pool) || rt->simulation) return -EPERM;
    if (!claim(rt, DRIVEN)) return atomic_load(&rt->main_is_driven) == ENDED ? -ESHUTDOWN : -EBUSY;
    context.worker = drive->worker;
    context.spares = &drive->worker->spares;
    worker_attach(drive->worker);
    return 0;
}

static void end_drive(weft_runtime *rt, const struct drive *drive) {
    if (!drive->is_outermost) return;
    worker_detach(drive->worker);
    context.worker = NULL;
    context.spares = NULL;
    atomic_store(&rt->main_is_driven, UNDRIVEN);
}

/* For a driver other than a shutdown, which may be waiting to take over. */
static void end_drive_and_tell(weft_runtime *rt, const struct drive *drive) {
    end_drive(rt, drive);
    if (drive->is_outermost && gate_is_draining(rt)) runtime_signal_progress(rt);
}

weft_pool *weft_main_pool(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    if (!rt || runtime_is_forked(rt)) return fail_with(rt ? -ECHILD : -EINVAL);
    weft_pool *pool = existing_main_pool(rt);
    if (!pool) pool = pool_new(rt, &(weft_pool_options){.name = "main", .fifo = true}, true);
    return pool || errno != EEXIST ? pool : existing_main_pool(rt);
}

static bool is_simulated_here(const weft_runtime *rt) {
    return rt && rt->simulation && rt->simulation == context.simulation;
}

/* runtime.main_stop */
enum { STOP_ASKED = 1, STOP_FOR_GOOD = 2 };

int weft_main_run(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    if (is_simulated_here(rt)) {
        bool stopped = simulation_run(NULL, &rt->main_stop, WEFT_FOREVER);
        atomic_store(&rt->main_stop, 0);
        return stopped ? 0 : -EDEADLK;
    }
    weft_pool *pool = weft_main_pool(rt);
    if (!pool) return -errno;
    struct drive drive;
    int error = begin_drive(rt, pool, &drive);
    if (error) return error;
    worker_run_until(drive.worker, &rt->main_stop, WEFT_FOREVER);
    if (atomic_fetch_and(&rt->main_stop, ~(uint32_t)STOP_ASKED) & STOP_FOR_GOOD) error = -ESHUTDOWN;
    end_drive_and_tell(rt, &drive);
    return error;
}

/* Under the lock, since the runtime may be freed as soon as its main loop has stopped. */
static void set_stop(weft_runtime *rt, uint32_t reason) {
    lock_acquire(&rt->lock);
    atomic_fetch_or(&rt->main_stop, reason);
    if (rt->main_pool) worker_unpark(&rt->main_pool->workers[0]);
    lock_release(&rt->lock);
}

int weft_main_stop(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    if (!rt || runtime_is_forked(rt)) return rt ? -ECHILD : -EINVAL;
    set_stop(rt, STOP_ASKED);
    return 0;
}

/* A cancel that races a delivery can leave an event in a poller that is not active. It would keep a foreign
 * loop spinning. */
static size_t count_runnable(struct worker *worker) {
    size_t count = 0;
    if (!poller_is_active(worker->pool->poller)) poller_drain(worker->pool->poller);
    worker_serve(worker);
    for (size_t i = 0; i < WEFT_PRIORITY_REALTIME; i++)
        count += shared_queue_length(&worker->pool->queues[i]);
    return count;
}

/* A simulation has one thread for all pools, so the others run meanwhile. */
static int simulate_step(weft_pool *pool, int64_t deadline_ns) {
    uint64_t polled = atomic_load(&pool->polled);
    do {
        if (!simulation_step(NULL, &pool->stop, deadline_ns)) return -EDEADLK;
        if (atomic_load(&pool->polled) != polled) return 1;
    } while (weft_now() < deadline_ns || pool_has_work(pool));
    return 0;
}

static int run_some(weft_runtime *rt, int64_t duration, size_t most) {
    rt = runtime_or_current(rt);
    int64_t deadline_ns = time_after(weft_now(), duration);
    weft_pool *pool = weft_main_pool(rt);
    if (!pool) return -errno;
    if (is_simulated_here(rt)) return simulate_step(pool, deadline_ns);
    struct drive drive;
    int result = begin_drive(rt, pool, &drive);
    if (result) return result;
    size_t count;
    while (!(count = count_runnable(drive.worker)) && weft_now() < deadline_ns && !result) {
        worker_idle(drive.worker, &drive.worker->pool->stop, deadline_ns);
        if (atomic_load(&drive.worker->pool->stop)) result = -ESHUTDOWN;
    }
    while ((size_t)result < min(count, most) && worker_run_one(drive.worker)) result++;
    if (drive.worker->searching) worker_stop_searching(drive.worker);
    end_drive_and_tell(rt, &drive);
    return result;
}

int weft_main_step(weft_runtime *rt, int64_t duration) {
    return run_some(rt, duration, 1);
}

int weft_main_drain(weft_runtime *rt, int64_t duration) {
    return run_some(rt, duration, INT_MAX);
}

/* A new worker's descriptor does not show wakes yet: driving it for no time at all sees to that. If that is
 * refused, another thread is driving it, and will. */
int weft_main_fd(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    weft_pool *pool = weft_main_pool(rt);
    if (!pool) return -errno;
    struct drive drive;
    if (begin_drive(rt, pool, &drive) == 0) end_drive_and_tell(rt, &drive);
    return poller_descriptor(pool->poller);
}

int64_t weft_main_deadline(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    weft_pool *pool = rt ? existing_main_pool(rt) : NULL;
    if (!pool) return WEFT_FOREVER;
    return pool_has_work(pool) ? weft_now() : timers_next(pool->workers[0].timers);
}

bool main_loop_stand_in(weft_runtime *rt, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    weft_pool *pool = existing_main_pool(rt);
    struct drive drive;
    if (!pool || begin_drive(rt, pool, &drive) < 0) return false;
    worker_run_until(drive.worker, stop, deadline_ns);
    end_drive(rt, &drive);
    return true;
}

void main_loop_end(weft_runtime *rt) {
    weft_pool *pool = existing_main_pool(rt);
    if (pool) atomic_store(&pool->stop, 1);
    set_stop(rt, STOP_FOR_GOOD);
    for (atomic_store(&rt->progress, 0); !claim(rt, ENDED); atomic_store(&rt->progress, 0))
        futex_wait(&rt->progress, 0, WEFT_FOREVER);
    lock_acquire(&rt->lock);
    rt->main_pool = NULL;
    lock_release(&rt->lock);
}
