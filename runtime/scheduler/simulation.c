#include "runtime/scheduler/simulation.h"

#include "runtime/base/memory.h"
#include "runtime/base/random.h"
#include "runtime/runtime.h"
#include "runtime/scheduler/guest.h"
#include "runtime/task/await.h"
#include "runtime/task/interrupt.h"

#include <poll.h>
#include <stdio.h>

/* The choice is among the oldest this many tasks, which keeps a step cheap and starves none. */
enum { WINDOW = 64, MOST_POOLS_POLLED = 64 };

struct simulation *simulation_new(weft_runtime *rt) {
    struct simulation *simulation = memory_alloc(sizeof *simulation);
    if (!simulation) return NULL;
    *simulation = (struct simulation){.runtime = rt, .now_ns = WEFT_SEC(1)};
    context.simulation = simulation;
    context.random = rt->options.seed;
    return simulation;
}

void simulation_free(struct simulation *simulation) {
    if (!simulation) return;
    context.simulation = NULL;
    free(simulation->report);
    memory_free(simulation);
}

const char *weft_runtime_deadlock(weft_runtime *rt) {
    rt = runtime_or_current(rt);
    return rt && rt->simulation ? rt->simulation->report : NULL;
}

static weft_task *choose_task(weft_pool *pool) {
    for (unsigned priority = WEFT_PRIORITY_REALTIME; priority >= WEFT_PRIORITY_IDLE; priority--) {
        struct shared_queue *queue = pool_queue(pool, priority);
        uint32_t choices = (uint32_t)min(shared_queue_length(queue), pool->fifo ? 1 : WINDOW);
        if (choices) return shared_queue_pop_nth(queue, random_below(&context.random, choices));
    }
    return NULL;
}

/* Returns false if no task can run; then *next_ns is no later than any timer. */
static bool run_one(weft_runtime *rt, int64_t *next_ns) {
    weft_pool *chosen = NULL;
    uint32_t candidates = 0;
    runtime_for_each_pool(pool, rt) worker_serve(&pool->workers[0]);
    runtime_for_each_pool(pool, rt) {
        *next_ns = min(*next_ns, timers_next(pool->workers[0].timers));
        if (pool_has_work(pool) && random_below(&context.random, ++candidates) == 0) chosen = pool;
    }
    if (chosen) guest_run_inline(choose_task(chosen));
    return chosen;
}

typedef void waiter_function(weft_task *task, void *arg);

static void for_each_waiting(weft_runtime *rt, weft_task *waiter, waiter_function *visit, void *arg) {
    if (waiter && !waiter->pool) visit(waiter, arg);
    runtime_for_each_pool(pool, rt) {
        struct registry *registry = &pool->workers[0].registry;
        lock_acquire(&registry->lock);
        list_for_each(link, &registry->tasks) {
            weft_task *task = container_of(link, weft_task, listed);
            if (!(state_read(task) & TASK_OWNED)) visit(task, arg);
        }
        lock_release(&registry->lock);
    }
}

static void note_custom_op(weft_task *task, void *found) {
    if (task->wait.kind->flags & OP_FOREIGN) *(bool *)found = true;
}

static bool expects_outside_news(weft_runtime *rt, weft_task *waiter) {
    bool expects = false;
    runtime_for_each_pool(pool, rt) expects |= poller_has_waiters(pool->poller);
    for_each_waiting(rt, waiter, note_custom_op, &expects);
    return expects;
}

/* Sleeps for real. block_wake unparks the default pool's worker for a thread that waits here. */
static void await_outside_news(weft_runtime *rt, const _Atomic uint32_t *stop) {
    struct pollfd descriptors[MOST_POOLS_POLLED];
    nfds_t count = 0;
    runtime_for_each_pool(pool, rt) {
        worker_attach(&pool->workers[0]);
        worker_detach(&pool->workers[0]);
        if (count < MOST_POOLS_POLLED)
            descriptors[count++] = (struct pollfd){poller_descriptor(pool->poller), POLLIN, 0};
    }
    if (!atomic_load(stop)) poll(descriptors, count, count < MOST_POOLS_POLLED ? -1 : 1);
}

/* As a timeout that has passed, which reaches even an op in a cleanup or a shield. */
static void abort_wait(weft_task *task, void *arg) {
    (void)arg;
    task->wait.flags = (uint8_t)((task->wait.flags & ~WAIT_ALARM) | WAIT_LIMITED);
    task->limit_ns = 0;
    interrupt_task(task, TASK_CANCELLED | TASK_EXPIRED);
}

static void break_deadlock(struct simulation *simulation, weft_task *waiter) {
    size_t size;
    FILE *report = simulation->deadlocks++ ? NULL : open_memstream(&simulation->report, &size);
    if (report) {
        weft_runtime_dump(simulation->runtime, report);
        (void)fclose(report);
    }
    for_each_waiting(simulation->runtime, waiter, abort_wait, NULL);
    interrupt_settle();
}

bool simulation_step(weft_task *waiter, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    struct simulation *simulation = context.simulation;
    weft_runtime *rt = simulation->runtime;
    int64_t next_ns = deadline_ns;
    if (run_one(rt, &next_ns) || atomic_load(stop)) return true;
    if (next_ns != WEFT_FOREVER) {
        simulation->now_ns = max(simulation->now_ns, next_ns);
    } else if (expects_outside_news(rt, waiter)) {
        await_outside_news(rt, stop);
    } else {
        break_deadlock(simulation, waiter);
        return false;
    }
    return true;
}

bool simulation_run(weft_task *waiter, const _Atomic uint32_t *stop, int64_t deadline_ns) {
    while (!atomic_load(stop) && context.simulation->now_ns < deadline_ns)
        if (!simulation_step(waiter, stop, deadline_ns)) return false;
    return true;
}
