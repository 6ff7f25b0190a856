/* A worker's loop: which task runs next, and when I/O and timers get their turn. */
#include "runtime/scheduler/worker.h"

#include "runtime/base/duration.h"
#include "runtime/scheduler/take.h"
#include "runtime/task/run.h"

enum {
    LIFO_CAP = 3,
    TICK_NS = 1000000, /* what a tick should last at most, and how often the oldest work gets a turn */
    SHORTEST_TICK = 8, /* polls */
    LONGEST_TICK = 128,
    POLLS_IN_MEAN = 10,
    LOOK_GAP_NS = 20000, /* the least time between a busy worker's looks into the poller */
};

/* Ends a tick. The clock is read here, not for each poll. */
static int64_t tick(struct worker *worker) {
    int64_t now_ns = system_now();
    uint64_t polled = counter_read(&worker->counters.polled);
    int64_t polls = (int64_t)(polled - worker->polled_at_tick);
    if (polls > 0) {
        int64_t poll_ns = (now_ns - atomic_load(&worker->tick_start_ns)) / polls;
        worker->mean_poll_ns += (poll_ns - worker->mean_poll_ns) * min(polls, POLLS_IN_MEAN) / POLLS_IN_MEAN;
    }
    worker->polled_at_tick = polled;
    /* Relaxed: pairs with nothing. The watch does no harm if it reads an old time. */
    atomic_store_explicit(&worker->tick_start_ns, now_ns, memory_order_relaxed);
    return now_ns;
}

static weft_task *take_urgent(struct worker *worker) {
    return pool_take(worker->pool, WEFT_PRIORITY_REALTIME, WEFT_PRIORITY_HIGH);
}

/* The cap keeps two tasks that wake each other from starving the ring. Joins are exempt: under the cap,
 * recursion would go breadth first, and its whole tree be alive at once. */
static ALWAYS_INLINE weft_task *take_local(struct worker *worker) {
    weft_task *task = slot_swap(&worker->lifo, NULL);
    if (task) {
        if (context.helping || worker->lifo_streak < LIFO_CAP || !ring_length(&worker->ring)) {
            worker->lifo_streak = min(worker->lifo_streak + 1, LIFO_CAP);
            counter_add(&worker->counters.lifo_hits, 1);
            return task;
        }
        schedule_in_ring(worker, task);
    }
    worker->lifo_streak = 0;
    return context.helping ? ring_pop_newest(&worker->ring) : ring_pop_oldest(&worker->ring);
}

/* A look into the poller is a system call, so short ticks share one. While the ring is long, more tasks would
 * only queue up, or overflow. */
static void serve_in_passing(struct worker *worker, int64_t now_ns) {
    worker_serve_news(worker, NULL);
    int64_t gap_ns = ring_length(&worker->ring) > RING_SLOTS / 4 ? TICK_NS : LOOK_GAP_NS;
    if (now_ns - worker->last_look_ns < gap_ns) return;
    worker->last_look_ns = now_ns;
    worker_serve(worker);
}

/* At the end of a full tick the shared queue comes first. While the worker goes depth first, that would open
 * a new subtree each tick; so then one old task, shared or local by turns, comes first once in TICK_NS. */
static OUT_OF_LINE weft_task *take_after_full_tick(struct worker *worker) {
    int64_t now_ns = tick(worker);
    serve_in_passing(worker, now_ns);
    worker->polls_left = (int)min(max(TICK_NS / (worker->mean_poll_ns + 1), SHORTEST_TICK), LONGEST_TICK) - 1;
    bool depth_first = context.helping;
    bool turn_is_due = now_ns - worker->last_turn_ns >= TICK_NS;
    if (depth_first && turn_is_due) {
        context.helping = false;
        worker->last_turn_ns = now_ns;
        worker->lifo_streak = LIFO_CAP;
        worker->shared_goes_first = !worker->shared_goes_first || !ring_length(&worker->ring);
    }
    weft_task *task = take_urgent(worker);
    if (task) return task;
    if (!depth_first) return take_shared_batch(worker, LARGEST_BATCH);
    return turn_is_due && worker->shared_goes_first ? take_shared_batch(worker, 1) : NULL;
}

/* A worker that is about to park does not look into the poller. As the lookout it does so by sleeping there,
 * and otherwise another worker does. */
static OUT_OF_LINE weft_task *take_when_dry(struct worker *worker) {
    weft_pool *pool = worker->pool;
    weft_task *task = pool->fifo ? pool_take(pool, WEFT_PRIORITY_REALTIME, WEFT_PRIORITY_NORMAL) : NULL;
    if (task) return task;
    bool has_more_to_do = worker->spins || pool_has_work(pool);
    if (!has_more_to_do && !uring_is_active(worker->uring) && poller_is_active(pool->poller)) return NULL;
    tick(worker);
    worker_serve_news(worker, NULL);
    if (has_more_to_do && !ring_length(&worker->ring)) worker_serve(worker);
    task = take_urgent(worker);
    if (!task) task = take_local(worker);
    if (task || take_is_in_gap(worker)) return task;
    task = take_shared_batch(worker, LARGEST_BATCH);
    if (!task) task = take_from_peers(worker);
    if (!task) task = pool_take(pool, WEFT_PRIORITY_REALTIME, WEFT_PRIORITY_IDLE);
    return task;
}

/* With priorities in use, an urgent task may be waiting for this worker's timers or I/O after any poll. */
static ALWAYS_INLINE weft_task *find_task(struct worker *worker) {
    weft_task *task = NULL;
    if (unlikely(--worker->polls_left < 0)) {
        task = take_after_full_tick(worker);
    } else if (unlikely(atomic_load(&worker->pool->alerts) & ALERT_PRIORITIES)) {
        worker_serve(worker);
        task = take_urgent(worker);
    }
    if (!task) task = take_local(worker);
    if (unlikely(!task)) task = take_when_dry(worker);
    return task;
}

/* Relaxed: these pair with nothing. The watch and dumps follow only the pointer to the function, which is
 * static. */
static inline void show_running(struct worker *worker, const weft_task *task,
                                const weft_function_ *function) {
    atomic_store_explicit(&worker->running, task, memory_order_relaxed);
    atomic_store_explicit(&worker->running_function, function, memory_order_relaxed);
}

static ALWAYS_INLINE void count_poll(struct worker *worker, const weft_task *task) {
    counter_add(&worker->counters.polled, 1);
    show_running(worker, task, task->root.function);
}

/* If nothing else is due, returns the task that find_task would come to next, without the way through the
 * queues: the joiner of one that has ended, or after a yield the oldest. Otherwise schedules what the poll
 * has left. */
static ALWAYS_INLINE weft_task *take_successor(struct worker *worker, struct polled polled,
                                               const _Atomic uint32_t *stop) {
    weft_task *task = polled.task;
    if (!task) return NULL;
    if (likely(worker->polls_left > 0 && task->route == ROUTE_LOCAL && !atomic_load(stop) &&
               !atomic_load(&worker->pool->alerts))) {
        if (polled.has_yielded) task = slot_is_full(&worker->lifo) ? NULL : ring_rotate(&worker->ring, task);
        if (likely(task && (polled.has_yielded || task->pool == worker->pool))) {
            worker->polls_left--;
            return task;
        }
    }
    run_schedule(polled);
    return NULL;
}

/* Polls the task, and its successors. */
static ALWAYS_INLINE void poll_from(struct worker *worker, weft_task *task, const _Atomic uint32_t *stop) {
    if (unlikely(worker->searching)) worker_stop_searching(worker);
    if (unlikely(atomic_load(&worker->pool->alerts) & (ALERT_CANCEL | ALERT_TRACE))) {
        count_poll(worker, task);
        task_run(task);
        return;
    }
    do {
        count_poll(worker, task);
        task = take_successor(worker, run_poll(worker, task), stop);
    } while (task);
}

/* The loop may run on top of a task that is inside weft_wait or drives the main pool. */
struct interrupted {
    weft_task *task;
    uintptr_t stack_mark;
};

static ALWAYS_INLINE struct interrupted enter_loop(void) {
    struct interrupted outer = {context.task, context.stack_mark};
    context.stack_mark = (uintptr_t)__builtin_frame_address(0);
    return outer;
}

static void leave_loop(struct worker *worker, struct interrupted outer) {
    context.task = outer.task;
    context.stack_mark = outer.stack_mark;
    show_running(worker, outer.task, outer.task ? outer.task->root.function : NULL);
    if (worker->searching) worker_stop_searching(worker);
    if (ring_length(&worker->ring)) pool_notify(worker->pool);
}

static OUT_OF_LINE __attribute__((nonnull(1))) void
run_loop(struct worker *worker, weft_task *first, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    struct interrupted outer = enter_loop();
    for (weft_task *task = first;; task = NULL) {
        if (likely(!task)) {
            if (unlikely(atomic_load(stop))) break;
            if (unlikely(deadline_ns != WEFT_FOREVER) && weft_now() >= deadline_ns) break;
            task = find_task(worker);
        }
        if (likely(task)) {
            poll_from(worker, task, stop);
        } else {
            context.task = NULL;
            show_running(worker, NULL, NULL);
            worker_idle(worker, stop, deadline_ns);
        }
    }
    leave_loop(worker, outer);
}

bool worker_run_one(struct worker *worker) {
    static const _Atomic uint32_t at_once = 1;
    weft_task *task = find_task(worker);
    run_loop(worker, task, &at_once, WEFT_FOREVER);
    return task;
}

void worker_run_until(struct worker *worker, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    run_loop(worker, NULL, stop, deadline_ns);
}

static bool take_this(struct worker *worker, weft_task *task) {
    if (atomic_load(&worker->lifo.task) == task && slot_swap(&worker->lifo, NULL)) return true;
    if (!ring_remove(&worker->ring, task))
        return shared_queue_remove(pool_queue(task->pool, task->priority), task);
    if (ring_length(&worker->ring)) pool_notify(worker->pool);
    return true;
}

/* Recursion through weft_wait may never come to find_task. So a tick that is over ends here, and the task
 * whose turn it then is runs on top of the waiter like any other. */
void worker_run_joined(struct worker *worker, weft_task *joined, const _Atomic uint32_t *stop) {
    bool within_reach = joined && joined->pool == worker->pool && take_this(worker, joined);
    run_loop(worker, within_reach ? joined : NULL, stop, WEFT_FOREVER);
    if (likely(--worker->polls_left >= 0)) return;
    weft_task *older = take_after_full_tick(worker);
    if (!older && !context.helping) older = take_local(worker);
    if (older) run_loop(worker, older, stop, WEFT_FOREVER);
}
