/* The watch acts only on a worker that has been polling for longer than any tick should last. It never wakes
 * a parked worker for its own sake, so it cannot hide a lost wakeup.
 *
 * It sleeps for good once every worker has been parked for LINGER_NS. It announces that, then looks at the
 * workers again; a worker announces that it is busy, then looks at the watch. One of the two sees the other.
 */
#include "runtime/scheduler/watch.h"

#include "runtime/base/duration.h"
#include "runtime/base/thread.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/task/interrupt.h"

#include <stdio.h>

enum { WATCHING, ASLEEP, STOPPING };

enum {
    /* As seldom as a rescue within 20 ms allows: on a quiet server each look costs half a request. */
    LOOK_NS = 12000000,
    STUCK_NS = 2000000, /* also the time between looks while a worker is stuck */
    LINGER_NS = 100000000,
    NAME_BYTES = 128,
};

struct look {
    int64_t now_ns;
    bool any_active, any_stuck;
    int64_t stalled_ns; /* of the stall to report, or 0 */
    char stalled_name[NAME_BYTES];
};

/* On a pool of one worker there is nobody to hand anything to. */
static bool is_watched(const weft_pool *pool) {
    return pool->worker_count > 1 || pool->runtime->options.on_stall;
}

/* A task with a name of its own is listed, and so may be read under its registry's lock. */
static void name_running_task(struct worker *worker, const weft_function_ *function, char *name) {
    const weft_task *running = atomic_load(&worker->running);
    (void)snprintf(name, NAME_BYTES, "%s", function->name);
    for (unsigned i = 0; i < worker->pool->worker_count; i++) {
        struct registry *registry = &worker->pool->workers[i].registry;
        lock_acquire(&registry->lock);
        list_for_each(link, &registry->tasks) {
            if (running && link == &running->listed)
                (void)snprintf(name, NAME_BYTES, "%s", task_name(running));
        }
        lock_release(&registry->lock);
    }
}

static void notice_stall(struct worker *worker, struct look *look) {
    const weft_options *options = &worker->pool->runtime->options;
    const weft_function_ *function = atomic_load(&worker->running_function);
    int64_t held_ns = look->now_ns - worker->poll_seen_ns;
    if (!options->on_stall || !function || look->stalled_ns || held_ns < options->stall_time) return;
    name_running_task(worker, function, look->stalled_name);
    look->stalled_ns = held_ns;
    worker->poll_seen_ns = WEFT_FOREVER;
}

static void look_at_worker(struct worker *worker, struct look *look) {
    int64_t tick_start_ns = atomic_load(&worker->tick_start_ns);
    uint64_t polled = counter_read(&worker->counters.polled);
    bool same_poll = polled == worker->polled_at_look;
    worker->polled_at_look = polled;
    if (!same_poll) worker->poll_seen_ns = look->now_ns;
    if (tick_start_ns || !same_poll) look->any_active = true;
    if (!tick_start_ns || look->now_ns - tick_start_ns < STUCK_NS || !atomic_load(&worker->running)) return;

    look->any_stuck = true;
    if (same_poll) notice_stall(worker, look);
    if (worker->pool->worker_count == 1 || worker->pool->runtime->options.no_rescue) return;
    schedule_rescue(worker, same_poll);
    interrupt_due(worker);
    driver_poll(worker->driver);
}

static struct look look_around(weft_runtime *rt) {
    struct look look = {.now_ns = system_now()};
    runtime_for_each_pool(pool, rt) {
        for (unsigned i = 0; is_watched(pool) && i < pool->worker_count; i++)
            look_at_worker(&pool->workers[i], &look);
    }
    if (look.stalled_ns) rt->options.on_stall(rt->options.context, look.stalled_name, look.stalled_ns);
    return look;
}

static bool change_state(struct watch *watch, uint32_t from, uint32_t to) {
    return atomic_compare_exchange_strong(&watch->state, &from, to);
}

static void watch_main(void *arg) {
    weft_runtime *rt = arg;
    struct watch *watch = &rt->watch;
    context.runtime = rt;
    int64_t active_ns = 0;
    while (atomic_load(&watch->state) != STOPPING) {
        struct look look = look_around(rt);
        if (look.any_active) active_ns = look.now_ns;
        if (look.now_ns - active_ns < LINGER_NS) {
            futex_wait(&watch->state, WATCHING, look.now_ns + (look.any_stuck ? STUCK_NS : LOOK_NS));
        } else if (change_state(watch, WATCHING, ASLEEP)) {
            if (look_around(rt).any_active) change_state(watch, ASLEEP, WATCHING);
            while (atomic_load(&watch->state) == ASLEEP) futex_wait(&watch->state, ASLEEP, WEFT_FOREVER);
            active_ns = system_now();
        }
    }
}

void watch_rouse(weft_pool *pool) {
    struct watch *watch = &pool->runtime->watch;
    if (atomic_load(&watch->state) == ASLEEP && is_watched(pool) && change_state(watch, ASLEEP, WATCHING))
        futex_wake(&watch->state, 1);
}

int watch_start(weft_runtime *rt) {
    if (rt->simulation || (rt->options.no_rescue && !rt->options.on_stall)) return 0;
    int error = thread_start(&rt->watch.thread, &(struct thread_options){"watch", -1, NULL}, watch_main, rt);
    rt->watch.started = !error;
    return error;
}

void watch_stop(weft_runtime *rt) {
    if (!rt->watch.started) return;
    atomic_store(&rt->watch.state, STOPPING);
    futex_wake(&rt->watch.state, 1);
    pthread_join(rt->watch.thread, NULL);
}
