/* The watch acts only on a worker that has been polling for longer than any tick should last. It never wakes
 * a parked worker for its own sake, so it cannot hide a lost wakeup.
 *
 * It sleeps on a timer, which it sets again after each look if a worker is awake. If none is, the timer's
 * time has passed, and the first worker to wake sets it. That worker also puts off a look that is near:
 * nobody can be stuck, since nobody was awake. So a server whose workers keep parking never wakes the watch
 * at all. */
#include "runtime/scheduler/watch.h"

#include "runtime/base/duration.h"
#include "runtime/base/thread.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/schedule.h"
#include "runtime/task/interrupt.h"

#include <stdio.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    LOOK_NS = 10000000,
    STUCK_NS = 2000000, /* also the time between looks while a worker is stuck */
    NEAR_NS = 3000000,
    NAME_BYTES = 128,
};

struct look {
    int64_t now_ns;
    bool any_stuck;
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
    if (!tick_start_ns || look->now_ns - tick_start_ns < STUCK_NS || !atomic_load(&worker->running)) return;

    look->any_stuck = true;
    if (same_poll) notice_stall(worker, look);
    if (worker->pool->worker_count == 1 || worker->pool->runtime->options.no_rescue) return;
    schedule_rescue(worker, same_poll);
    uring_poll(worker->uring);
    if (poller_is_active(worker->pool->poller)) poller_drain(worker->pool->poller);
    interrupt_due(worker);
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

/* Under the lock. */
static void set_timer(struct watch *watch, int64_t due_ns) {
    atomic_store(&watch->due_ns, due_ns);
    timerfd_settime(watch->timer_fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = timespec_of(due_ns)},
                    NULL);
}

/* With a time of 0 it only asks. Returns false if there is no watch. */
static bool look_again_at(struct watch *watch, int64_t due_ns) {
    lock_acquire(&watch->lock);
    bool is_running = watch->is_running;
    if (is_running && due_ns) set_timer(watch, due_ns);
    lock_release(&watch->lock);
    return is_running;
}

static void watch_main(void *arg) {
    weft_runtime *rt = arg;
    struct watch *watch = &rt->watch;
    context.runtime = rt;
    int64_t due_ns;
    do {
        uint64_t expiries;
        while (read(watch->timer_fd, &expiries, sizeof expiries) < 0 && errno == EINTR) continue;
        struct look look = look_around(rt);
        due_ns = atomic_load(&watch->awake) ? look.now_ns + (look.any_stuck ? STUCK_NS : LOOK_NS) : 0;
    } while (look_again_at(watch, due_ns));
}

/* The time is read after the count is raised. So if the watch has seen no worker awake, its time has passed.
 */
int64_t watch_worker_wakes(weft_pool *pool) {
    struct watch *watch = &pool->runtime->watch;
    bool is_first = is_watched(pool) && atomic_fetch_add(&watch->awake, 1) == 0;
    int64_t now_ns = system_now();
    if (is_first && atomic_load(&watch->due_ns) < now_ns + NEAR_NS) look_again_at(watch, now_ns + LOOK_NS);
    return now_ns;
}

void watch_worker_parks(weft_pool *pool) {
    if (is_watched(pool)) atomic_fetch_sub(&pool->runtime->watch.awake, 1);
}

/* The first look is for the workers that are awake already. */
int watch_start(weft_runtime *rt) {
    struct watch *watch = &rt->watch;
    if (rt->simulation || (rt->options.no_rescue && !rt->options.on_stall)) return 0;
    watch->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (watch->timer_fd < 0) return -errno;
    int error = thread_start(&watch->thread, &(struct thread_options){"watch", -1, NULL}, watch_main, rt);
    if (error) {
        close(watch->timer_fd);
        return error;
    }
    lock_acquire(&watch->lock);
    watch->is_running = true;
    set_timer(watch, system_now() + LOOK_NS);
    lock_release(&watch->lock);
    return 0;
}

void watch_stop(weft_runtime *rt) {
    struct watch *watch = &rt->watch;
    lock_acquire(&watch->lock);
    bool was_running = watch->is_running;
    watch->is_running = false;
    if (was_running) set_timer(watch, 1);
    lock_release(&watch->lock);
    if (!was_running) return;
    pthread_join(watch->thread, NULL);
    close(watch->timer_fd);
}
